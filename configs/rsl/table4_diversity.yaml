# The RSL paper's Table 4: which teachers help. Each name has its own seed.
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
  dynamicconv: {arch: rsl_dynamicconv_big}
  dynamicconv_r2l: {arch: rsl_dynamicconv_big, direction: r2l}
  hybrid: {arch: rsl_hybrid_rnmt_big}
  hybrid_r2l: {arch: rsl_hybrid_rnmt_big, direction: r2l}
  transformer_2: {arch: rsl_transformer_big}
  transformer_3: {arch: rsl_transformer_big}
  transformer_4: {arch: rsl_transformer_big}
  transformer_5: {arch: rsl_transformer_big}
  transformer_6: {arch: rsl_transformer_big}
  transformer_r2l_2: {arch: rsl_transformer_big, direction: r2l}
  transformer_r2l_3: {arch: rsl_transformer_big, direction: r2l}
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
  six_seeds:
    kind: rsl_paper
    own_outputs: imitate
    models: [transformer]
    teachers:
      [transformer, transformer_2, transformer_3, transformer_4, transformer_5, transformer_6]
  two_directions:
    {kind: rsl_paper, own_outputs: imitate, models: [transformer], teachers: [transformer, transformer_r2l]}
  two_directions_three_seeds:
    kind: rsl_paper
    own_outputs: imitate
    models: [transformer]
    teachers:
      [transformer, transformer_2, transformer_3,
       transformer_r2l, transformer_r2l_2, transformer_r2l_3]
  heterogeneous:
    kind: rsl_paper
    own_outputs: imitate
    models: [transformer]
    teachers: [transformer, transformer_r2l, dynamicconv, dynamicconv_r2l, hybrid, hybrid_r2l]
