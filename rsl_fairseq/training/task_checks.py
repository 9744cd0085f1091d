"""Refuse the flags of `rsl_translation` that would do nothing, or that contradict each other."""

from dataclasses import fields

from rsl_fairseq.training.task_config import RSLTranslationConfig, named_teachers

_DEFAULTS = {each.name: each.default for each in fields(RSLTranslationConfig)}
_INHERITED = {"required_seq_len_multiple": 1}  # fairseq fills it in from another section.


def check_training_flags(cfg: RSLTranslationConfig) -> None:
    """Raise a `ValueError` that names the first flag that cannot act, and what it lacks."""
    own, fresh, pseudo = str(cfg.own_outputs), str(cfg.augmentation), bool(cfg.pseudo_data)
    paraphrased = fresh != "none" or bool(cfg.paraphrase_data)
    back_translated, has_peers = bool(cfg.back_translations), bool(cfg.peer_scores or cfg.peers)
    needs = (
        ("student", cfg.student in named_teachers(cfg), "to be one of --teachers"),
        ("own_outputs", cfg.student is not None, "--student, to know whose outputs are its own"),
        ("peer_scores", own == "reverse_kl", "--own-outputs reverse_kl"),
        ("peers", own == "reverse_kl", "--own-outputs reverse_kl"),
        ("own_outputs", own != "reverse_kl" or has_peers, "--peer-scores or --peers"),
        ("pseudo_subset", pseudo, "--pseudo-data"),
        ("teacher_logits", pseudo, "--pseudo-data"),
        ("mono_lines", pseudo, "--pseudo-data"),
        ("real_per_pseudo", pseudo or back_translated, "--pseudo-data or --back-translations"),
        ("mono_target_subset", back_translated, "--back-translations"),
        ("back_translation_tag", back_translated, "--back-translations"),
        ("back_translation_noise", back_translated, "--back-translations"),
        ("word_dropout", fresh == "word_dropout", "--augmentation word_dropout"),
        ("paraphrases_per_pair", paraphrased, "--augmentation or --paraphrase-data"),
        ("paraphrases_as_pairs", paraphrased, "--augmentation or --paraphrase-data"),
        ("load_alignments", False, "fairseq's own task `translation`"),
        ("required_seq_len_multiple", False, "fairseq's own task `translation`"),
    )
    for name, met, need in needs:
        unused = {str(_DEFAULTS[name]), str(_INHERITED.get(name, _DEFAULTS[name]))}
        if not met and str(getattr(cfg, name)) not in unused:
            raise ValueError(f"--{name.replace('_', '-')} needs {need}.")
    for name in ("real_per_pseudo", "mono_lines"):
        if (getattr(cfg, name) or 0) < 0:
            raise ValueError(f"--{name.replace('_', '-')} cannot be negative.")
    for name in ("join_share", "span_share", "copy_share"):
        if not 0 <= (share := getattr(cfg, name)) <= 1:
            raise ValueError(f"--{name.replace('_', '-')} must be from 0 to 1, not {share:g}.")
    if cfg.peer_scores and cfg.peers:
        raise ValueError("Give either --peer-scores or --peers, not both.")
    if fresh != "none" and cfg.paraphrase_data:
        raise ValueError("Give either --augmentation or --paraphrase-data, not both.")
    if cfg.paraphrases_per_pair < 1 or not 0 <= cfg.word_dropout < 1:
        raise ValueError("--paraphrases-per-pair must be positive, and --word-dropout below 1.")
