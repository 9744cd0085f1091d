#!/usr/bin/env bash
# How stored.tar.xz was made. It pins what release 1 wrote, so it is never made again.
# Usage: make.sh EMPTY_FOLDER, with release 1 (commit 7e33705) as the `rsl` on the PATH.
set -euo pipefail
archive=$(realpath "$(dirname "${BASH_SOURCE[0]}")")/stored.tar.xz
cd "$1"

python -c '
from pathlib import Path
from rsl_fairseq.demo.files import write_corpus
write_corpus(Path(), {"train": 300, "dev": 20, "test": 12, "mono": 60})'
cat >common <<'YAML'
languages: {source: en, target: de}
data:
  train: [{source: synthetic.train.en, target: synthetic.train.de}]
  dev: {source: synthetic.dev.en, target: synthetic.dev.de}
  test: {held_out: {source: synthetic.test.en, target: synthetic.test.de}}
  mono_source: [synthetic.mono.en]
training:
  max_updates: 900
  tokens_per_update: 400
  learning_rate: 0.015
  dropout: 0.05
  flags: >-
    --encoder-layers 1 --encoder-embed-dim 24 --encoder-ffn-embed-dim 48
    --decoder-layers 1 --decoder-embed-dim 24 --decoder-ffn-embed-dim 48
YAML
cat common - >run.yaml <<'YAML'
text: {size: 400}
models:
  one: {arch: rsl_transformer_micro}
  two: {arch: rsl_dynamicconv_micro, direction: r2l}
rounds: {count: 1, shard_lines: 250, training: {max_updates: 20, learning_rate: 0.002}}
methods:
  rsl: {models: [one], own_outputs: reverse_kl}
YAML
cat common - >bpe.yaml <<'YAML'
text: {size: 300, subwords: bpe}
models:
  hybrid: {arch: rsl_hybrid_rnmt_micro, direction: r2l}
  convs2s: {arch: rsl_convs2s_micro}
rounds: {count: 0}
YAML
rsl run run.yaml --out run
rsl run bpe.yaml --out bpe
rsl report run >report.txt

mkdir models
for name in hybrid convs2s; do
  mkdir "models/$name"
  cp "bpe/base/$name"/{model.pt,text.json,decoding.json,dict.*,subwords.*} "models/$name"
done
for model in run/base/one run/base/two models/hybrid models/convs2s; do
  rsl translate "$model" --scores <synthetic.test.en >"$(basename "$model").translated"
done
rm -r common bpe bpe.yaml run/logs run/.rsl/snakemake
tar --create --owner=0 --group=0 --numeric-owner --sort=name . | xz -9e >"$archive"
