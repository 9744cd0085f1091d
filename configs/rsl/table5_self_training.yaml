# The RSL paper's Table 5: several translations by one model.
# Data: scripts/fetch_wmt.sh wmt14_en_de
# Never run at full size. What is marked "ours" is not in the paper.
languages: {source: en, target: de}
data:
  train: ../../data/wmt14_en_de/train.tsv
  dev: {sacrebleu: wmt13}
  test:
    newstest2014: {sacrebleu: wmt14/full}
  mono_source: ../../data/wmt14_en_de/mono.en
cleaning:  # The paper has none of these steps.
  {pseudo: false, copies: false, wrong_language: false, misaligned: false, numbers: false,
   markup: false, mojibake: false, split_sentences: false}
text: {subwords: bpe, size: 32_000}
models:
  transformer: {arch: rsl_transformer_big}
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
  auto_settings: false
  closing_share: 0
  real_per_pseudo: 1
methods:
  continued:
  self_training:
  top_3: {kind: self_training, top_k: 3}
  diverse_top_3: {kind: self_training, top_k: 3, pseudo_labels: diverse_beam}
