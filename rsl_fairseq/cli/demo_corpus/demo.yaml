# The experiment of `rsl demo`. Its text is synthetic, so its scores say nothing about real text.
languages: {source: en, target: de}
data:
  train: [{source: synthetic.train.en, target: synthetic.train.de}]
  dev: {source: synthetic.dev.en, target: synthetic.dev.de}
  test: {synthetic: {source: synthetic.test.en, target: synthetic.test.de}}
  mono_source: [synthetic.mono.en]
  mono_target: [synthetic.mono_target.de]
text: {size: 600}
models:
  dynamicconv: {arch: rsl_dynamicconv_micro}
  dynamicconv_r2l: {arch: rsl_dynamicconv_micro, direction: r2l}
training:
  max_updates: 500
  tokens_per_update: 512
  learning_rate: 0.008
  dropout: 0.2
  span_share: 0
  flags: >-
    --encoder-embed-dim 64 --encoder-ffn-embed-dim 128
    --decoder-embed-dim 64 --decoder-ffn-embed-dim 128
rounds: {students: best, teacher_updates: 0, training: {max_updates: 700}}
methods: [rsl, continued]
