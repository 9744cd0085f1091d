#!/usr/bin/env bash
# How stored.tar.xz was made. It pins what release 2 wrote, so it is never made again.
# Usage: make.sh EMPTY_FOLDER, with release 2 (commit 2d3c5cc) as the `rsl` on the PATH.
set -euo pipefail
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
cd "$1"

python -c '
from pathlib import Path
from rsl_fairseq.cli.demo_corpus.files import write_corpus
write_corpus(Path(), {"train": 300, "dev": 20, "test": 12, "mono": 300, "more": 200})'
rm synthetic.more.en
cat >common <<'YAML'
languages: {source: en, target: de}
data:
  train: [{source: synthetic.train.en, target: synthetic.train.de}]
  dev: {source: synthetic.dev.en, target: synthetic.dev.de}
  test: {held_out: {source: synthetic.test.en, target: synthetic.test.de}}
YAML
# All that release 2 filled in by itself: back-translation, tuned teachers, an ensemble, budgets.
cat common - >run.yaml <<'YAML'
  mono_source: [synthetic.mono.en]
  mono_target: [synthetic.more.de]
text: {size: 400}
training:
  max_updates: 600
  tokens_per_update: 400
  learning_rate: 0.015
  flags: >-
    --encoder-layers 1 --encoder-embed-dim 24 --encoder-ffn-embed-dim 48
    --decoder-layers 1 --decoder-embed-dim 24 --decoder-ffn-embed-dim 48
models:
  one: {arch: rsl_transformer_micro}
  two: {arch: rsl_dynamicconv_micro, direction: r2l}
  three: {arch: rsl_dynamicconv_micro}
rounds: {students: best, shard_lines: 400}
methods: [rsl, continued]
YAML
rsl run run.yaml --out run
rsl report run >report.txt

# A vocabulary from elsewhere gives a model folder of format 3.
mkdir elsewhere
tar --extract --file "$here/../release_1/stored.tar.xz" --directory elsewhere ./models/hybrid
cp elsewhere/models/hybrid/subwords.en elsewhere/codes
cat common - >foreign.yaml <<'YAML'
text:
  subwords: bpe
  existing:
    source_dictionary: elsewhere/models/hybrid/dict.en.txt
    source_subwords: elsewhere/codes
    target_dictionary: elsewhere/models/hybrid/dict.de.txt
    target_subwords: elsewhere/codes
models: {hybrid: {checkpoint: elsewhere/models/hybrid/model.pt}}
decoding: {flags: --no-repeat-ngram-size 4}
rounds: {count: 0}
YAML
rsl run foreign.yaml --out foreign
mkdir models
cp -r run/best models/format_2
cp -r foreign/best models/format_3
for model in models/format_2 models/format_3; do
  rsl translate "$model" --scores <synthetic.test.en >"$model.translated"
done
rsl export run/best --format onnx --out onnx

# For the archive's size, only the student that the tests resume keeps its checkpoints.
find run -path '*/checkpoints/*.pt' ! -path 'run/continued/*' -delete
rm -rf common foreign foreign.yaml elsewhere run/logs run/.rsl/snakemake
find . -name __pycache__ -prune -exec rm -r {} +
tar --create --owner=0 --group=0 --numeric-owner --sort=name . | xz -9e >"$here/stored.tar.xz"
