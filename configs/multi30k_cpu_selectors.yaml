# The selectors' pseudo-labels, scored on dev with the base models of multi30k_cpu.yaml. Given a
# copy of that recipe's run folder, it trains nothing.
#
#   scripts/fetch_multi30k.sh
#   rsl labels configs/multi30k_cpu_selectors.yaml --out runs/selectors
languages: {source: en, target: de}
data:
  train: [{source: ../data/multi30k/train.en, target: ../data/multi30k/train.de}]
  dev: {source: ../data/multi30k/val.en, target: ../data/multi30k/val.de}
  test:
    flickr2016: {source: ../data/multi30k/test2016.en, target: ../data/multi30k/test2016.de}
  mono_source: [../data/multi30k/mono.en]
models:
  transformer: {arch: rsl_transformer_micro}
  transformer_r2l: {arch: rsl_transformer_micro, direction: r2l}
  dynamicconv: {arch: rsl_dynamicconv_micro}
  dynamicconv_r2l: {arch: rsl_dynamicconv_micro, direction: r2l}
  hybrid: {arch: rsl_hybrid_rnmt_micro}
  hybrid_r2l: {arch: rsl_hybrid_rnmt_micro, direction: r2l}
training: {max_updates: 3000}
rounds: {students: best, auto_settings: false}
methods:
  random: {kind: rsl, selector: random}
  consensus: {kind: rsl}
  rerank: {kind: rsl, selector: rerank, top_k: 5}
  rerank_six:
    kind: rsl
    selector: rerank
    top_k: 5
    scorers: [transformer, transformer_r2l, dynamicconv, dynamicconv_r2l, hybrid, hybrid_r2l]
