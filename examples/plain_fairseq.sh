#!/usr/bin/env bash
# Train a right-to-left DynamicConv to sort digits, with fairseq's own commands, task and criterion.
# Usage: examples/plain_fairseq.sh FOLDER
set -euo pipefail
# With the variables of a Slurm job or of torchrun, fairseq would wait for ranks that nobody starts.
unset "${!SLURM_@}" MASTER_ADDR MASTER_PORT WORLD_SIZE RANK
plugin=$(python -c 'import rsl_fairseq; print(rsl_fairseq.__path__[0])')
mkdir -p "${1:?Give a folder to work in.}"
cd "$1"

python - <<'PY'
import random

random.seed(1)
for split, count in {"train": 2000, "valid": 50}.items():
    lines = [random.sample("0123456789", random.randint(2, 6)) for _ in range(count)]
    for side, order in {"x": list, "y": sorted}.items():
        with open(f"{split}.{side}", "w") as file:
            file.writelines(" ".join(order(line)) + "\n" for line in lines)
PY
fairseq-preprocess -s x -t y --trainpref train --validpref valid --joined-dictionary --destdir bin

fairseq-train bin --user-dir "$plugin" --arch rsl_dynamicconv_micro --direction r2l \
  --encoder-embed-dim 32 --decoder-embed-dim 32 --dropout 0 --max-tokens 300 --max-update 300 \
  --optimizer adam --lr 0.01 --lr-scheduler inverse_sqrt --warmup-updates 30 \
  --no-epoch-checkpoints --num-workers 0 --distributed-world-size 1 >train.log

echo "3 1 4 5 9" | fairseq-interactive bin --user-dir "$plugin" --path checkpoints/checkpoint_last.pt |
  grep '^[SH]-'
