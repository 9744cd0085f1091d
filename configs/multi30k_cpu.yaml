# The six models of the RSL paper at size micro, on Multi30k English-German, with the default
# method and its two controls.
#
#   scripts/fetch_multi30k.sh
#   rsl run configs/multi30k_cpu.yaml --out runs/multi30k
languages: {source: en, target: de}
data:
  train: [{source: ../data/multi30k/train.en, target: ../data/multi30k/train.de}]
  dev: {source: ../data/multi30k/val.en, target: ../data/multi30k/val.de}
  test:
    flickr2016: {source: ../data/multi30k/test2016.en, target: ../data/multi30k/test2016.de}
  mono_source: [../data/multi30k/mono.en, ../data/multi30k/more.en]
  mono_target: [../data/multi30k/more.de]
models:
  transformer: {arch: rsl_transformer_micro}
  transformer_r2l: {arch: rsl_transformer_micro, direction: r2l}
  dynamicconv: {arch: rsl_dynamicconv_micro}
  dynamicconv_r2l: {arch: rsl_dynamicconv_micro, direction: r2l}
  hybrid: {arch: rsl_hybrid_rnmt_micro}
  hybrid_r2l: {arch: rsl_hybrid_rnmt_micro, direction: r2l}
reverse_model: {arch: rsl_dynamicconv_micro}
training: {max_updates: 3000}
seeds: [1, 2, 3]
rounds: {students: best, shard_lines: 29_000}
methods:
  rsl:
  continued: {seeds: 1}
  self_training: {seeds: 1}
