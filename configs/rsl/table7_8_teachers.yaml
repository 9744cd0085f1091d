# The RSL paper's Tables 7 and 8: weak teachers, with single and averaged checkpoints.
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
  transformer_r2l: {arch: rsl_transformer_big, direction: r2l}
  hybrid: {arch: rsl_hybrid_rnmt_big}
  convs2s: {arch: rsl_convs2s_big}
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
  continued: {models: [transformer]}
  self_training: {models: [transformer]}
  by_convs2s: {kind: rsl_paper, models: [transformer], teachers: [convs2s]}
  by_r2l: {kind: rsl_paper, models: [transformer], teachers: [transformer_r2l]}
  by_hybrid: {kind: rsl_paper, models: [transformer], teachers: [hybrid]}
  two_directions:
    {kind: rsl_paper, own_outputs: imitate, models: [transformer], teachers: [transformer, transformer_r2l]}
  all_four: {kind: rsl_paper, own_outputs: imitate, models: [transformer]}
evaluation: {last_checkpoint: true}
