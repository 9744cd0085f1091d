# R-Drop from new weights, in a long training on the bitext of ../multi30k_cpu.yaml, beside a plain one.
#
#   scripts/fetch_multi30k.sh
#   rsl run configs/consistency/multi30k_cpu_r_drop.yaml --out runs/r_drop
languages: {source: en, target: de}
data:
  train: [{source: ../../data/multi30k/train.en, target: ../../data/multi30k/train.de}]
  dev: {source: ../../data/multi30k/val.en, target: ../../data/multi30k/val.de}
  test:
    flickr2016: {source: ../../data/multi30k/test2016.en, target: ../../data/multi30k/test2016.de}
models:
  r_drop:
    arch: rsl_transformer_micro
    seed: 1
    training: {dropout: 0.2, consistency: {augmentation: none, symmetric: true}}
  plain: {arch: rsl_transformer_micro, seed: 1, training: {dropout: 0.3}}
training: {max_updates: 7000}
rounds: {count: 0}
