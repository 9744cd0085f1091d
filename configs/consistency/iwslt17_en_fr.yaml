# The consistency paper's Tables 2 and 3, IWSLT17 en-fr.
# Data: in data/iwslt17_en_fr, the training files of WIT3's release 2017-01-trnted (wit3.fbk.eu).
# Never run at full size.
languages: {source: en, target: fr}
data:
  train:
    source: ../../data/iwslt17_en_fr/train.tags.en-fr.en
    target: ../../data/iwslt17_en_fr/train.tags.en-fr.fr
  dev: {sacrebleu: iwslt17/dev2010}
  test:
    tst2015: {sacrebleu: iwslt17/tst2015}
cleaning:  # The paper has none of these steps.
  {copies: false, wrong_language: false, misaligned: false, numbers: false,
   markup: false, mojibake: false, split_sentences: false}
text: {subwords: bpe, size: 3000}
models:
  transformer:
    arch: rsl_transformer_iwslt
    flags: &appendix_a >-
      --encoder-layers 4 --encoder-attention-heads 8
      --encoder-embed-dim 1024 --encoder-ffn-embed-dim 2048
      --decoder-layers 4 --decoder-attention-heads 8
      --decoder-embed-dim 1024 --decoder-ffn-embed-dim 2048
  sequence:
    arch: rsl_transformer_iwslt
    flags: [*appendix_a, --distinct-layers 2, --layer-sharing sequence]
  cycle:
    arch: rsl_transformer_iwslt
    flags: [*appendix_a, --distinct-layers 2, --layer-sharing cycle]
  cycle_rev:
    arch: rsl_transformer_iwslt
    flags: [*appendix_a, --distinct-layers 2, --layer-sharing cycle_rev]
training:  # About 30 epochs, and the mean of the last 10.
  span_share: 0
  schedule: inverse_sqrt
  tokens_per_update: 3000
  learning_rate: 0.0005
  max_updates: 84_000
  checkpoint_every: 2_800
  average: 10
  dropout: 0.2
  weight_decay: 0.0001
decoding: {beam: 5, length_penalty: 0.6}
rounds: {from_scratch: true}  # Each method trains anew, for as long as the base model.
methods:
  round_trip:
    kind: consistency
    models: [transformer]
    training: {consistency: {augmentation: round_trip, ce_weight: 0.5, symmetric: false}}
  supervised:
    kind: consistency
    models: [transformer]
    training: {consistency: {augmentation: round_trip, supervised: true}}
  r_drop:  # ours: the paper has no such control
    kind: consistency
    models: [transformer]
    training: {consistency: {augmentation: none, symmetric: true}}
  word_dropout:
    kind: consistency
    models: [transformer]
    training: {consistency: {augmentation: word_dropout, fresh: false, ce_weight: 0.5}}
  swap:
    kind: consistency
    models: [transformer]
    training: {consistency: {augmentation: swap, fresh: false, ce_weight: 0.5}}
  masked_lm:
    kind: consistency
    models: [transformer]
    training: {consistency: {augmentation: masked_lm, ce_weight: 0.5, symmetric: false}}
