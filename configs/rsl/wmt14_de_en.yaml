# The RSL paper's Table 2, WMT14 de-en.
# Data: scripts/fetch_wmt.sh wmt14_en_de
# Never run at full size. What is marked "ours" is not in the paper, and nor is our estimate of
# Eq. 4 (docs/method.md).
languages: {source: de, target: en}
data:
  train: ../../data/wmt14_en_de/train.tsv
  dev: {sacrebleu: wmt13}
  test:
    newstest2014: {sacrebleu: wmt14/full}
  mono_source: ../../data/wmt14_en_de/mono.de
  mono_target: ../../data/wmt14_en_de/mono.en
cleaning:  # The paper has none of these steps.
  {pseudo: false, copies: false, wrong_language: false, misaligned: false, numbers: false,
   markup: false, mojibake: false, split_sentences: false}
text: {subwords: bpe, size: 32_000}
models:
  transformer: {arch: rsl_transformer_big}
  transformer_r2l: {arch: rsl_transformer_big, direction: r2l}
  dynamicconv: {arch: rsl_dynamicconv_big}
  dynamicconv_r2l: {arch: rsl_dynamicconv_big, direction: r2l}
  hybrid: {arch: rsl_hybrid_rnmt_big}
  hybrid_r2l: {arch: rsl_hybrid_rnmt_big, direction: r2l}
training:
  span_share: 0
  schedule: inverse_sqrt
  tokens_per_update: 32_768
  learning_rate: 0.0005
  max_updates: 200_000  # ours
  dropout: 0.3
  average: 10  # ours
decoding: {beam: 5, length_penalty: 0.6}
rounds:  # The paper goes on until convergence. The numbers are ours.
  count: 3
  training: {max_updates: 100_000}
methods:
  continued: &paper
    {models: [transformer], auto_settings: false, closing_share: 0, real_per_pseudo: 1}
  back_translation: *paper
  # These start from models that have had back-translation, as in the paper's Table 2.
  bt_self_training: &enhanced {<<: *paper, teacher_updates: 100_000}
  bt_ml_nmt: {<<: *enhanced, kind: ml_nmt, training: {back_translation: true}}
  bt_rsl:
    {kind: rsl_paper, teacher_updates: 100_000, training: {back_translation: true}}
  rsl: {kind: bt_rsl}  # ours: this project's default method
