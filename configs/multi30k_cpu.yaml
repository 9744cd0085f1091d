# The six models of the RSL paper at size micro, on Multi30k English-German.
#
#   scripts/fetch_multi30k.sh
#   rsl run configs/multi30k_cpu.yaml --out runs/multi30k --machine configs/machines/cpu.yaml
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
rounds: {count: 1, training: {max_updates: 2000}}
methods:  # On dev, RSL does better with half the dropout, and both controls do worse.
  rsl: {training: {dropout: 0.1}}
  self_training: {models: [transformer]}
  continued: {models: [transformer, dynamicconv]}
