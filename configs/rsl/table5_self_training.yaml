# The RSL paper's Table 5: several translations by one model.
# Data: scripts/fetch_wmt.sh wmt14_en_de
# Never run at full size.
languages: {source: en, target: de}
data:
  train: ../../data/wmt14_en_de/train.tsv
  dev: {sacrebleu: wmt13}
  test:
    newstest2014: {sacrebleu: wmt14/full}
  mono_source: ../../data/wmt14_en_de/mono.en
text: {subwords: bpe, size: 32_000}
models:
  transformer: {arch: rsl_transformer_big}
training:
  schedule: inverse_sqrt
  tokens_per_update: 32_768
  learning_rate: 0.0005
  max_updates: 200_000
  dropout: 0.3
  average: 10
decoding: {beam: 5, length_penalty: 0.6}
rounds: {count: 1, closing_share: 0, real_per_pseudo: 1, training: {max_updates: 100_000}}
methods:
  continued:
  self_training:
  top_3: {kind: self_training, top_k: 3}
  diverse_top_3: {kind: self_training, top_k: 3, pseudo_labels: diverse_beam}
