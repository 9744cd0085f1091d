# The defaults of release 2, which its run folders keep. See config/defaults.py for their meaning.
# A key that a later release adds gets the value here with which a run does as release 2 did.
keys:
  seed: 1
  seeds: [1]
  cleaning:
    {duplicates: true, held_out: true, max_ratio: 3.0, pseudo: true, copies: false,
     wrong_language: false, misaligned: false, numbers: false, markup: false, mojibake: false,
     split_sentences: false, list_removed: false, refuse_suspect_files: false}
  text: {subwords: sentencepiece, joint: true, max_length: 250, romanian_diacritics: keep}
  training:
    schedule: linear
    label_smoothing: 0.1
    optimizer: adam
    weight_decay: 0.0
    clip_norm: 1.0
    average: 3
    flags: ""
    consistency:
      enabled: false
      augmentation: none
      ce_weight: 0.5
      paraphrases: 1
      supervised: false
      rate: 0.2
      fresh: true
      search: beam
      masked_lm: FacebookAI/roberta-base
      filters:
        length_ratio: [0.7, 1.4]
        similarity: 0.5
        encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    back_translation: {enabled: false, search: beam, tag: false}
    join_share: 0
    copy_share: 0
  decoding: {beam: 5, length_penalty: calibrate, flags: ""}
  rounds:
    {auto_settings: true, students: all, from_scratch: false, closing_share: 0.2, teacher_updates: 0,
     reverse_updates: 0, ensemble_teachers: false, pseudo_labels: beam, top_k: 1, scorers: [], own_outputs: drop,
     reverse_kl: {form: robust, clip: 1.0}, agent_share: 0.5, count: 1, min_gain: -100,
     shard_lines: 250000}
  evaluation:
    {metric: bleu, ensembles: {}, systems: {}, last_checkpoint: false, uncased_tokenized: false}
  methods: [rsl, continued, self_training]
  method: {models: [], teachers: all, loss: likelihood, budget_only: false}
sizes:
  micro:
    {tokens_per_update: 1500, learning_rate: 0.006, max_updates: 3000,
     dropout_with_synthetic_text: 0.1, dropout_on_bitext_alone: 0.3}
  tiny:
    {tokens_per_update: 4096, learning_rate: 0.005, max_updates: 12000,
     dropout_with_synthetic_text: 0.2, dropout_on_bitext_alone: 0.3}
  iwslt:
    {tokens_per_update: 4096, learning_rate: 0.0005, max_updates: 50000,
     dropout_with_synthetic_text: 0.2, dropout_on_bitext_alone: 0.3}
  base: {tokens_per_update: 32768, learning_rate: 0.0007, max_updates: 100000}
  big:
    {tokens_per_update: 32768, learning_rate: 0.0005, max_updates: 200000,
     dropout_with_synthetic_text: 0.2, dropout_on_bitext_alone: 0.3}
dropout: {}
kinds:
  rsl: {}
  rsl_paper:
    {budget_only: true, closing_share: 0, real_per_pseudo: 1, length_penalty: 0.6, selector: random,
     own_outputs: reverse_kl, reverse_kl: {form: tokens}}
  continued: {teachers: none}
  self_training: {teachers: own}
  consistency: {budget_only: true, teachers: none, training: {consistency: {enabled: true}}}
  back_translation: {teachers: none, training: {back_translation: {enabled: true}}}
  bt_self_training: {teachers: own, training: {back_translation: {enabled: true}}}
  bt_rsl: {training: {back_translation: {enabled: true}}}
  ml_nmt: {budget_only: true, loss: distillation}
warmup_share: 0.125
most_warmup_updates: 4000
checkpoints: 20
checkpoint_interval: [10, 2000]
span_share: 0
related_share: 0.7
tuning_rate: 0.6666666666666666
closing_warmup_share: 0.1
teachers_closing_share: 0.2
plain_selector: consensus
ensemble_search: first
selector: rerank
most_ranks: 5
samples: 20
round_length: 0.6666666666666666
teacher_length: 0.6666666666666666
many_synthetic_pairs: 2
synthetic_decay: 1
fewest_real_pairs: 0.25
matched_method: rsl
decided:
  decoding: {beam: 5, flags: ""}
