# The RSL paper's own method and some of its ablations, in small, with the base models of
# multi30k_cpu.yaml. Given that recipe's run folder, it trains only one more.
#
#   scripts/fetch_multi30k.sh
#   rsl run configs/multi30k_cpu_claims.yaml --out runs/claims
languages: {source: en, target: de}
data:
  train: [{source: ../data/multi30k/train.en, target: ../data/multi30k/train.de}]
  dev: {source: ../data/multi30k/val.en, target: ../data/multi30k/val.de}
  test:
    flickr2016: {source: ../data/multi30k/test2016.en, target: ../data/multi30k/test2016.de}
  mono_source: [../data/multi30k/mono.en]
models:
  transformer: {arch: rsl_transformer_micro}
  transformer_r2l: {arch: rsl_transformer_micro, direction: r2l}
  dynamicconv: {arch: rsl_dynamicconv_micro}
  dynamicconv_r2l: {arch: rsl_dynamicconv_micro, direction: r2l}
  hybrid: {arch: rsl_hybrid_rnmt_micro}
  hybrid_r2l: {arch: rsl_hybrid_rnmt_micro, direction: r2l}
  transformer_2: {arch: rsl_transformer_micro}
training: {max_updates: 3000}
evaluation: {ensembles: {three: [transformer, dynamicconv, hybrid]}}
rounds: {auto_settings: false, closing_share: 0, training: {max_updates: 1000}}
methods:
  continued: {models: [transformer, dynamicconv]}
  rsl_paper: &paper
    kind: rsl_paper
    models: [transformer, dynamicconv]
    teachers: [transformer, transformer_r2l, dynamicconv, dynamicconv_r2l, hybrid, hybrid_r2l]
    training: {dropout: 0.1}
  without_eq4: {<<: *paper, own_outputs: drop}
  no_mono: {<<: *paper, own_outputs: drop, models: [transformer], mono_lines: 0}
  self_training: &one
    {models: [transformer], training: {dropout: 0.1}, length_penalty: 0.6, real_per_pseudo: 1}
  top_3: {<<: *one, kind: self_training, top_k: 3}
  two_seeds: {<<: *one, kind: rsl_paper, own_outputs: imitate, teachers: [transformer, transformer_2]}
  two_directions:
    {<<: *one, kind: rsl_paper, own_outputs: imitate, teachers: [transformer, transformer_r2l]}
  weak_teacher: {<<: *one, kind: rsl_paper, teachers: [transformer_r2l]}
