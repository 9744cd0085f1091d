# Consistency regularization on the bitext of ../multi30k_cpu.yaml, with its Transformer. Given that
# recipe's run folder, it does not train the base model again. It needs the extra `augment`.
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
  transformer: {arch: rsl_transformer_micro}
training: {max_updates: 3000}
rounds: {count: 1, training: {max_updates: 2000}}
methods:
  continued:
  r_drop: {kind: consistency, training: {consistency: {augmentation: none, symmetric: true}}}
  word_dropout: {kind: consistency, training: {consistency: {augmentation: word_dropout}}}
  swap: {kind: consistency, training: {consistency: {augmentation: swap}}}
  round_trip: {kind: consistency, training: {consistency: {augmentation: round_trip}}}
  masked_lm:
    kind: consistency
    training: {consistency: {augmentation: masked_lm, masked_lm: distilbert/distilroberta-base}}
  supervised:
    kind: consistency
    training: {consistency: {augmentation: round_trip, supervised: true}}
  swap_0.3: {kind: consistency, training: {consistency: {augmentation: swap, ce_weight: 0.3}}}
  swap_0.7: {kind: consistency, training: {consistency: {augmentation: swap, ce_weight: 0.7}}}
