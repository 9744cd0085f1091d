# The RSL paper's Table 2, WMT16 en-ro.
# Data: scripts/fetch_wmt.sh wmt16_en_ro
# Never run at full size. `own_outputs` is our choice: Eq. 4 did harm on Multi30k (docs/results.md).
languages: {source: en, target: ro}
data:
  train: ../../data/wmt16_en_ro/train.tsv
  dev: {sacrebleu: wmt16/dev}
  test:
    newstest2016: {sacrebleu: wmt16}
  mono_source: ../../data/wmt16_en_ro/mono.en
  mono_target: ../../data/wmt16_en_ro/mono.ro
text: {subwords: bpe, size: 32_000, joint: false, romanian_diacritics: comma}
models:
  transformer: {arch: rsl_transformer_base}
  transformer_r2l: {arch: rsl_transformer_base, direction: r2l}
  dynamicconv: {arch: rsl_dynamicconv_base}
  dynamicconv_r2l: {arch: rsl_dynamicconv_base, direction: r2l}
  hybrid: {arch: rsl_hybrid_rnmt_base}
  hybrid_r2l: {arch: rsl_hybrid_rnmt_base, direction: r2l}
training:
  schedule: inverse_sqrt
  tokens_per_update: 32_768
  learning_rate: 0.0007
  max_updates: 50_000
  dropout: 0.3
  average: 10
decoding: {beam: 5, length_penalty: 0.6}
rounds: {count: 1, closing_share: 0, real_per_pseudo: 1, training: {max_updates: 30_000}}
methods:
  continued: {models: [transformer]}
  back_translation: {models: [transformer]}
  bt_self_training: {models: [transformer]}
  bt_ml_nmt: {kind: ml_nmt, models: [transformer], training: {back_translation: true}}
  bt_rsl: {kind: rsl_paper, own_outputs: drop, training: {back_translation: true}}
evaluation: {uncased_tokenized: true}
