# The RSL paper's Table 3, WMT14 en-fr.
# Data: scripts/fetch_wmt.sh wmt14_en_fr
# Never run at full size. `own_outputs` is our choice: Eq. 4 did harm on Multi30k (docs/results.md).
languages: {source: en, target: fr}
data:
  train: ../../data/wmt14_en_fr/train.tsv
  dev: {sacrebleu: wmt13}
  test:
    newstest2014: {sacrebleu: wmt14/full}
  mono_source: ../../data/wmt14_en_fr/mono.en
  mono_target: ../../data/wmt14_en_fr/mono.fr
text: {subwords: bpe, size: 40_000}
models:
  transformer: {arch: rsl_transformer_big}
  transformer_r2l: {arch: rsl_transformer_big, direction: r2l}
  dynamicconv: {arch: rsl_dynamicconv_big}
  dynamicconv_r2l: {arch: rsl_dynamicconv_big, direction: r2l}
  hybrid: {arch: rsl_hybrid_rnmt_big}
  hybrid_r2l: {arch: rsl_hybrid_rnmt_big, direction: r2l}
training:
  schedule: inverse_sqrt
  tokens_per_update: 32_768
  learning_rate: 0.0005
  max_updates: 300_000
  dropout: 0.3
  average: 10
decoding: {beam: 5, length_penalty: 0.6}
rounds: {count: 1, closing_share: 0, real_per_pseudo: 1, training: {max_updates: 200_000}}
methods:
  continued: {models: [transformer]}
  back_translation: {models: [transformer]}
  bt_self_training: {models: [transformer]}
  bt_ml_nmt: {kind: ml_nmt, models: [transformer], training: {back_translation: true}}
  bt_rsl: {kind: rsl_paper, own_outputs: drop, training: {back_translation: true}}
