# The consistency paper's Figure 2: l1 from 0.1 to 0.9, with l2 = 1 - l1. The base model is l1 = 1.
# Data: in data/iwslt17_en_de, the training files of WIT3's release 2017-01-trnted (wit3.fbk.eu).
# Never run at full size.
languages: {source: en, target: de}
data:
  train:
    source: ../../data/iwslt17_en_de/train.tags.en-de.en
    target: ../../data/iwslt17_en_de/train.tags.en-de.de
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
    flags: >-
      --encoder-layers 4 --encoder-attention-heads 8
      --encoder-embed-dim 1024 --encoder-ffn-embed-dim 2048
      --decoder-layers 4 --decoder-attention-heads 8
      --decoder-embed-dim 1024 --decoder-ffn-embed-dim 2048
training:  # About 30 epochs, and the mean of the last 10.
  span_share: 0
  schedule: inverse_sqrt
  tokens_per_update: 3000
  learning_rate: 0.0005
  max_updates: 72_000
  checkpoint_every: 2_400
  average: 10
  dropout: 0.2
  weight_decay: 0.0001
decoding: {beam: 5, length_penalty: 0.6}
rounds:
  from_scratch: true
  training: {consistency: {augmentation: round_trip, symmetric: false}}
methods:
  l1_0.1: {kind: consistency, training: {consistency: {ce_weight: 0.1}}}
  l1_0.2: {kind: consistency, training: {consistency: {ce_weight: 0.2}}}
  l1_0.3: {kind: consistency, training: {consistency: {ce_weight: 0.3}}}
  l1_0.4: {kind: consistency, training: {consistency: {ce_weight: 0.4}}}
  l1_0.5: {kind: consistency, training: {consistency: {ce_weight: 0.5}}}
  l1_0.6: {kind: consistency, training: {consistency: {ce_weight: 0.6}}}
  l1_0.7: {kind: consistency, training: {consistency: {ce_weight: 0.7}}}
  l1_0.8: {kind: consistency, training: {consistency: {ce_weight: 0.8}}}
  l1_0.9: {kind: consistency, training: {consistency: {ce_weight: 0.9}}}
