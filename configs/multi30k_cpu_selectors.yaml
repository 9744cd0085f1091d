# The selectors' pseudo-labels, scored on dev with the base models that `rsl init` chooses for
# Multi30k. Given a copy of that run's folder, it trains nothing.
#
#   scripts/fetch_multi30k.sh
#   rsl labels configs/multi30k_cpu_selectors.yaml --out runs/selectors
languages: {source: en, target: de}
data:
  train: [{source: ../data/multi30k/train.en, target: ../data/multi30k/train.de}]
  dev: {source: ../data/multi30k/val.en, target: ../data/multi30k/val.de}
  test:
    test: {source: ../data/multi30k/test2016.en, target: ../data/multi30k/test2016.de}
  mono_source: [../data/multi30k/mono.en, ../data/multi30k/more.en]
  mono_target: [../data/multi30k/more.de]
text: {subwords: sentencepiece, joint: true}
models:
  transformer: {arch: rsl_transformer_micro, flags: &deep --encoder-layers 4 --decoder-layers 4}
  dynamicconv:
    arch: rsl_dynamicconv_micro
    flags: *deep
    training: {consistency: true, dropout: 0.15, max_updates: 3000}
  dynamicconv_r2l:
    arch: rsl_dynamicconv_micro
    direction: r2l
    flags: *deep
    training: {consistency: true, dropout: 0.15}
training: {max_updates: 2000, optimizer: muon, weight_decay: 0.3}
rounds: {students: best, auto_settings: false}
methods:
  random: {kind: rsl, selector: random}
  consensus: {kind: rsl}
  rerank: {kind: rsl, selector: rerank, top_k: 5}
  rerank_by_all:
    {kind: rsl, selector: rerank, top_k: 5, scorers: [transformer, dynamicconv, dynamicconv_r2l]}
