# Back-translation of German that is of dev's kind, with two base models of multi30k_cpu.yaml. With
# mono.de in place of rest.de, it is as many lines of another kind.
#
#   scripts/fetch_multi30k.sh
#   rsl run configs/multi30k_cpu_back_translation.yaml --out runs/back_translation
languages: {source: en, target: de}
data:
  train: [{source: ../data/multi30k/train.en, target: ../data/multi30k/train.de}]
  dev: {source: ../data/multi30k/val.en, target: ../data/multi30k/val.de}
  test:
    flickr2016: {source: ../data/multi30k/test2016.en, target: ../data/multi30k/test2016.de}
  mono_target: [../data/multi30k/rest.de]
models:
  transformer: {arch: rsl_transformer_micro}
  dynamicconv: {arch: rsl_dynamicconv_micro}
reverse_model: {arch: rsl_dynamicconv_micro}
training: {max_updates: 3000}
rounds: {auto_settings: false, closing_share: 0, training: {max_updates: 1000}}
methods:
  continued:
  back_translation: {training: {dropout: 0.1}, real_per_pseudo: 1}
