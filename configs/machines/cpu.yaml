# No GPU: one job on each core. `cores` limits how many are used.
gpus: 0
threads_per_job: 1
precision: auto  # bf16 if the CPU has instructions for it, and otherwise fp32.
