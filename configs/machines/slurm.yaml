# A Slurm cluster. Start `rsl run` on a login node, with a run folder that all nodes can reach.
gpus: 16  # The most that are asked for at once.
gpus_per_training: 1
cores: 8  # For a job that prepares text.
threads_per_job: 4
precision: auto  # That is fp16. bf16 needs an A100 or newer.
decode_batch_tokens: 8000
slurm:
  minutes: 1440  # A job that runs out of time is submitted again, and resumes.
  memory_mb: 32000
  # partition: gpu
  # account: my_project
  # qos: normal
  # constraint: volta32gb
  # gpu_model: v100
  cpu:  # Jobs without a GPU. A key that is left out is the one above.
    minutes: 240
    memory_mb: 16000
    # partition: cpu
    # constraint: ""
