# Two base models, with and without a pretrained teacher. T5 was trained on other data, WMT's
# English-German among it. This needs the extra `huggingface`.
#
#   scripts/fetch_multi30k.sh
#   rsl run configs/multi30k_cpu_t5.yaml --out runs/t5
languages: {source: en, target: de}
data:
  train: [{source: ../data/multi30k/train.en, target: ../data/multi30k/train.de}]
  dev: {source: ../data/multi30k/val.en, target: ../data/multi30k/val.de}
  test:
    flickr2016: {source: ../data/multi30k/test2016.en, target: ../data/multi30k/test2016.de}
  mono_source: [../data/multi30k/mono.en]
  mono_sample: 10_000
models:
  dynamicconv:
    arch: rsl_dynamicconv_micro
    training: {consistency: true, max_updates: 7700, dropout: 0.15}
  dynamicconv_r2l: {arch: rsl_dynamicconv_micro, direction: r2l}
outside_teachers:
  t5: {huggingface: google-t5/t5-small, prefix: "translate English to German: ", beam: 1}
  tuned_t5:
    huggingface: google-t5/t5-small
    prefix: "translate English to German: "
    beam: 1
    tune: {max_updates: 150}
training: {max_updates: 3000}
rounds: {students: best, training: {max_updates: 2000}}
methods:
  with_tuned_t5: {kind: rsl, teachers: [dynamicconv, dynamicconv_r2l, tuned_t5]}
  with_t5: {kind: rsl, teachers: [dynamicconv, dynamicconv_r2l, t5]}
  without_t5: {kind: rsl, teachers: [dynamicconv, dynamicconv_r2l]}
