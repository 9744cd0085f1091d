# The two papers' own methods, with the base models that `rsl init` chooses for Multi30k. Given a
# copy of that run's folder, it trains no base model. `round_trip` needs the extra `augment`.
#
#   scripts/fetch_multi30k.sh
#   rsl run configs/multi30k_cpu_papers.yaml --out runs/papers
languages: {source: en, target: de}
data:
  train: [{source: ../data/multi30k/train.en, target: ../data/multi30k/train.de}]
  dev: {source: ../data/multi30k/val.en, target: ../data/multi30k/val.de}
  test:
    test: {source: ../data/multi30k/test2016.en, target: ../data/multi30k/test2016.de}
  mono_source: [../data/multi30k/mono.en, ../data/multi30k/more.en]
  mono_target: [../data/multi30k/more.de]
  mono_sample: 10_000
text: {subwords: sentencepiece, joint: true}
models:
  transformer: {arch: rsl_transformer_micro, flags: &deep --encoder-layers 4 --decoder-layers 4}
  dynamicconv:
    arch: rsl_dynamicconv_micro
    flags: *deep
    training: {consistency: true, dropout: 0.15, max_updates: 3000}
  dynamicconv_r2l:
    arch: rsl_dynamicconv_micro
    direction: r2l
    flags: *deep
    training: {consistency: true, dropout: 0.15}
reverse_model: {arch: rsl_dynamicconv_micro, flags: *deep}
training: {max_updates: 2000, optimizer: muon, weight_decay: 0.3}
rounds: {students: best, auto_settings: false, closing_share: 0, training: {max_updates: 1000}}
methods:
  continued:
  rsl_paper: &paper
    kind: rsl_paper
    training: {consistency: false, dropout: 0.1, weight_decay: 0.075}
  without_eq4: {<<: *paper, own_outputs: drop}
  exact_eq4: {<<: *paper, reverse_kl: {form: exact}}  # It does harm, and is here to show that.
  # These train new weights. The base model is their row for R-Drop. An update with either term
  # costs two plain ones, so `plain_long` is the control with as much compute.
  plain:
    kind: continued
    from_scratch: true
    training: {consistency: false, max_updates: 3000, dropout: 0.2}
  plain_long:
    kind: continued
    from_scratch: true
    training: {consistency: false, max_updates: 6000, dropout: 0.25}
  round_trip:
    kind: consistency
    from_scratch: true
    training: {consistency: {augmentation: round_trip}, max_updates: 3000}
