#!/usr/bin/env bash
# Chinese to English from one file of Tatoeba's pairs (tatoeba.org, CC BY 2.0 FR): English TAB
# Chinese TAB credit, as in manythings.org/anki/cmn-eng.zip. It needs the extra `export`.
# Usage: examples/tatoeba_zh_en.sh cmn-eng.tsv.gz FOLDER [UPDATES]
set -euo pipefail
pairs=$(realpath "${1:?Give the file of pairs.}")
mkdir -p "${2:?Give a folder to work in.}"
cd "$2"

# A recipe for a small budget: two models, and one student that CTranslate2 can run.
cat >small.yaml <<'YAML'
text: {joint: false, size: 4000}
models:
  transformer: {arch: rsl_transformer_micro}
  dynamicconv_r2l: {arch: rsl_dynamicconv_micro, direction: r2l}
methods:
  rsl: {models: [transformer]}
  continued: {models: [transformer]}
YAML
[ -e zh_en.yaml ] ||
  rsl init "$pairs" --langs zh-en --columns 2,1 --recipe small.yaml --updates "${3:-1000}" --out zh_en.yaml
rsl check zh_en.yaml
rsl run zh_en.yaml --out run
rsl report run --format latex >tables.tex

[ -e deployed ] || rsl export run/rsl/round_1/transformer --out deployed
printf '我喜欢猫。\n\n你在做什么？\n' | rsl translate run/best
