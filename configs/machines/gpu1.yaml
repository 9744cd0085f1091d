# One large GPU and a core for each job, for small models: one alone would leave the GPU mostly idle.
gpus: 1
jobs_per_gpu: 14
precision: auto
train_batch_tokens: 8192
decode_batch_tokens: 12000
