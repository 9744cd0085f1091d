# The RSL paper's methods and our additions, each with the Transformer of multi30k_cpu.yaml as its
# one student, on less text and with plain settings. Given that recipe's run folder, it trains no
# base model again.
#
#   scripts/fetch_multi30k.sh
#   rsl run configs/multi30k_cpu_methods.yaml --out runs/methods
languages: {source: en, target: de}
data:
  train: [{source: ../data/multi30k/train.en, target: ../data/multi30k/train.de}]
  dev: {source: ../data/multi30k/val.en, target: ../data/multi30k/val.de}
  test:
    flickr2016: {source: ../data/multi30k/test2016.en, target: ../data/multi30k/test2016.de}
  mono_source: [../data/multi30k/mono.en]
  mono_target: [../data/multi30k/mono.de]
models:
  transformer: {arch: rsl_transformer_micro}
  transformer_r2l: {arch: rsl_transformer_micro, direction: r2l}
  dynamicconv: {arch: rsl_dynamicconv_micro}
  dynamicconv_r2l: {arch: rsl_dynamicconv_micro, direction: r2l}
  hybrid: {arch: rsl_hybrid_rnmt_micro}
  hybrid_r2l: {arch: rsl_hybrid_rnmt_micro, direction: r2l}
training: {max_updates: 3000}
rounds: {count: 1, auto_settings: false, training: {max_updates: 2000}}
methods:
  continued: {models: [transformer]}
  self_training: {models: [transformer]}
  rsl: &student {models: [transformer], training: {dropout: 0.1}}
  rsl_paper: *student
  ml_nmt: *student
  back_translation: *student
  bt_self_training: *student
  bt_rsl: *student
  rsl_consistency:
    {<<: *student, kind: rsl, training: {dropout: 0.1, consistency: {augmentation: swap}}}
