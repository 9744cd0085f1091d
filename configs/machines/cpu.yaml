# No GPU: one job on each core. `cores` limits how many are used.
gpus: 0
threads_per_job: 1
precision: fp32
