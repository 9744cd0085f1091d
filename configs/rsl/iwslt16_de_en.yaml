# The RSL paper's Table 2, IWSLT16 de-en.
# Data: scripts/fetch_wmt.sh iwslt16_en_de, and in the same folder the de-en training files of
# WIT3's release 2016-01 (wit3.fbk.eu).
# Never run at full size. `own_outputs` is our choice: Eq. 4 did harm on Multi30k (docs/results.md).
languages: {source: de, target: en}
data:
  train:
    source: ../../data/iwslt16_en_de/train.tags.de-en.de
    target: ../../data/iwslt16_en_de/train.tags.de-en.en
  dev: {sacrebleu: iwslt17/tst2013}
  test:
    tst2014: {sacrebleu: iwslt17/tst2014}
  mono_source: ../../data/iwslt16_en_de/mono.de
  mono_target: ../../data/iwslt16_en_de/mono.en
text: {subwords: bpe, size: 32_000}
models:
  transformer: {arch: rsl_transformer_iwslt}
  transformer_r2l: {arch: rsl_transformer_iwslt, direction: r2l}
  dynamicconv: {arch: rsl_dynamicconv_iwslt}
  dynamicconv_r2l: {arch: rsl_dynamicconv_iwslt, direction: r2l}
  hybrid: {arch: rsl_hybrid_rnmt_iwslt}
  hybrid_r2l: {arch: rsl_hybrid_rnmt_iwslt, direction: r2l}
training:
  schedule: inverse_sqrt
  tokens_per_update: 4096
  learning_rate: 0.0005
  max_updates: 50_000
  dropout: 0.3
  average: 10
decoding: {beam: 5, length_penalty: 0.6}
rounds: {count: 1, closing_share: 0, real_per_pseudo: 1, training: {max_updates: 50_000}}
methods:
  continued: {models: [transformer]}
  back_translation: {models: [transformer]}
  bt_self_training: {models: [transformer]}
  bt_ml_nmt: {kind: ml_nmt, models: [transformer], training: {back_translation: true}}
  bt_rsl: {kind: rsl_paper, own_outputs: drop, training: {back_translation: true}}
evaluation: {uncased_tokenized: true}
