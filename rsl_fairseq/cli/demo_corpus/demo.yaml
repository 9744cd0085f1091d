# The experiment of `rsl demo`. Its text is synthetic, so its scores say nothing about real text.
languages: {source: en, target: de}
data:
  train: [{source: synthetic.train.en, target: synthetic.train.de}]
  dev: {source: synthetic.dev.en, target: synthetic.dev.de}
  test: {synthetic: {source: synthetic.test.en, target: synthetic.test.de}}
  mono_source: [synthetic.mono.en]
text: {size: 600}
models:
  transformer: {arch: rsl_transformer_micro}
  dynamicconv_r2l: {arch: rsl_dynamicconv_micro, direction: r2l}
  hybrid: {arch: rsl_hybrid_rnmt_micro}
training:
  max_updates: 750
  tokens_per_update: 512
  learning_rate: 0.008
  dropout: 0.1
  flags: >-
    --encoder-embed-dim 64 --encoder-ffn-embed-dim 128
    --decoder-embed-dim 64 --decoder-ffn-embed-dim 128
rounds: {count: 1, auto_settings: false, training: {max_updates: 280}}
methods:
  rsl:
  continued: {models: [dynamicconv_r2l]}
