# Multi30k English-German with all 29,000 pairs, and task 2 as monolingual text of both sides.
# The published 41.02 of Transformer-Tiny (Wu et al. 2021) is an uncased tokenized BLEU.
# Never run.
#
#   scripts/fetch_multi30k.sh
#   rsl run configs/multi30k_gpu.yaml --out runs/multi30k_gpu --machine configs/machines/gpu1.yaml
languages: {source: en, target: de}
data:
  train: [{source: ../data/multi30k/all.en, target: ../data/multi30k/all.de}]
  dev: {source: ../data/multi30k/val.en, target: ../data/multi30k/val.de}
  test:
    flickr2016: {source: ../data/multi30k/test2016.en, target: ../data/multi30k/test2016.de}
  mono_source: [../data/multi30k/task2.en]
  mono_target: [../data/multi30k/task2.de]
text: {size: 10_000}
models:
  transformer: {arch: rsl_transformer_tiny}
  transformer_r2l: {arch: rsl_transformer_tiny, direction: r2l}
  dynamicconv: {arch: rsl_dynamicconv_tiny}
  dynamicconv_r2l: {arch: rsl_dynamicconv_tiny, direction: r2l}
  hybrid: {arch: rsl_hybrid_rnmt_tiny}
  hybrid_r2l: {arch: rsl_hybrid_rnmt_tiny, direction: r2l}
reverse_model: {arch: rsl_dynamicconv_tiny}
training: {max_updates: 8000, tokens_per_update: 8192, average: 5}
rounds: {students: best, shard_lines: 75_000}
evaluation: {uncased_tokenized: true}
