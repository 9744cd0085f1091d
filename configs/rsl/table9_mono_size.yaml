# The RSL paper's Table 9: the amount of monolingual text, on WMT14 en-fr.
# Data: scripts/fetch_wmt.sh wmt14_en_fr
# Never run at full size. What is marked "ours" is not in the paper, and nor is our estimate of
# Eq. 4 (docs/method.md).
languages: {source: en, target: fr}
data:
  train: ../../data/wmt14_en_fr/train.tsv
  dev: {sacrebleu: wmt13}
  test:
    newstest2014: {sacrebleu: wmt14/full}
  mono_source: ../../data/wmt14_en_fr/mono.en
cleaning:  # The paper has none of these steps.
  {pseudo: false, copies: false, wrong_language: false, misaligned: false, numbers: false,
   markup: false, mojibake: false, split_sentences: false}
text: {subwords: bpe, size: 40_000}
models:
  transformer: {arch: rsl_transformer_big}
  transformer_r2l: {arch: rsl_transformer_big, direction: r2l}
  hybrid: {arch: rsl_hybrid_rnmt_big}
  convs2s: {arch: rsl_convs2s_big}
training:
  span_share: 0
  schedule: inverse_sqrt
  tokens_per_update: 32_768
  learning_rate: 0.0005
  max_updates: 300_000  # ours
  dropout: 0.3
  average: 10  # ours
decoding: {beam: 5, length_penalty: 0.6}
rounds:  # The paper goes on until convergence. The numbers are ours.
  count: 3
  training: {max_updates: 200_000}
  auto_settings: false
  closing_share: 0
  real_per_pseudo: 1
methods:
  continued: {models: [transformer]}
  mono_36m: {kind: rsl_paper, models: [transformer], mono_lines: 36_000_000}
  mono_72m: {kind: rsl_paper, models: [transformer], mono_lines: 72_000_000}
