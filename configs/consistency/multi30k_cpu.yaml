# Consistency regularization from new weights, on the bitext of ../multi30k_cpu.yaml. Its base model
# and its reverse model only make the round trip. That and `masked_lm` need the extra `augment`.
#
#   scripts/fetch_multi30k.sh
#   rsl run configs/consistency/multi30k_cpu.yaml --out runs/consistency
languages: {source: en, target: de}
data:
  train: [{source: ../../data/multi30k/train.en, target: ../../data/multi30k/train.de}]
  dev: {source: ../../data/multi30k/val.en, target: ../../data/multi30k/val.de}
  test:
    flickr2016: {source: ../../data/multi30k/test2016.en, target: ../../data/multi30k/test2016.de}
models:
  dynamicconv: {arch: rsl_dynamicconv_micro}
training: {max_updates: 3000}
rounds: {from_scratch: true, auto_settings: false, training: {max_updates: 4000, dropout: 0.1}}
methods:
  plain_0.1: {kind: continued}
  plain_0.2: {kind: continued, training: {dropout: 0.2}}
  plain_0.3: {kind: continued, training: {dropout: 0.3}}
  plain_long: {kind: continued, training: {max_updates: 8000, dropout: 0.25}}
  r_drop_0.1: {kind: consistency}
  r_drop_0.2: {kind: consistency, training: {dropout: 0.2}}
  r_drop_l1: {kind: consistency, training: {consistency: {ce_weight: 0.3}}}
  r_drop_long: {kind: consistency, training: {max_updates: 8000, dropout: 0.15}}
  word_dropout: {kind: consistency, training: {consistency: {augmentation: word_dropout}}}
  swap: {kind: consistency, training: {consistency: {augmentation: swap}}}
  round_trip: {kind: consistency, training: {consistency: {augmentation: round_trip}}}
  masked_lm:
    kind: consistency
    training: {consistency: {augmentation: masked_lm, masked_lm: distilbert/distilroberta-base}}
  supervised:
    kind: consistency
    training: {dropout: 0.2, consistency: {augmentation: round_trip, supervised: true}}
