# One node with 8 GPUs. Each job holds GPUs of its own.
gpus: 8
gpus_per_training: 1  # Models train side by side. Raise it to train fewer at once, each faster.
precision: auto  # That is fp16. bf16 needs an A100 or newer.
train_batch_tokens: 4096  # For each GPU; --update-freq makes up the rest of an update.
decode_batch_tokens: 8000
