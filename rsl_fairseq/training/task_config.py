"""The flags of the task `rsl_translation`."""

from dataclasses import dataclass
from typing import List, Optional

from fairseq.dataclass import ChoiceEnum
from fairseq.tasks.translation import TranslationConfig
from omegaconf import II

from rsl_fairseq.compat.flags import flag

OwnOutputs = ChoiceEnum(["reverse_kl", "imitate", "drop"])
Augmentation = ChoiceEnum(["none", "word_dropout", "swap"])


@dataclass
class RSLTranslationConfig(TranslationConfig):
    """The flags of fairseq's `translation`, and those for synthetic pairs and for decoding."""

    pseudo_data: Optional[str] = flag(
        None, "folder with each teacher's binarized translations, as TEACHER.bin and TEACHER.idx"
    )
    pseudo_subset: str = flag("unlabelled", "the split whose sources the teachers translated")
    teachers: str = flag("", "names of the teachers in --pseudo-data, separated by commas")
    student: Optional[str] = flag(None, "the name that the model in training has in --teachers")
    own_outputs: OwnOutputs = flag(  # type: ignore[valid-type]
        "imitate",
        "what to do with the student's own translations: move their probability towards the"
        " peers' (reverse_kl), learn them like any other (imitate), or leave them out (drop)",
    )
    peer_scores: Optional[str] = flag(
        None,
        "for reverse_kl: .npy file with the peers' mean log-probability, in nats, of each of the"
        " student's translations; NaN leaves one out",
    )
    peers: Optional[str] = flag(
        None,
        "for reverse_kl token by token, in place of --peer-scores: checkpoints of the peers of the"
        " student's direction, separated by colons",
    )
    teacher_logits: Optional[str] = flag(
        None,
        ".npy file [sources, teachers] whose softmax gives the chance of drawing each translation;"
        " -inf leaves one out",
    )
    corpus_weights: Optional[str] = flag(
        None,
        "PAIRS:WEIGHT,PAIRS:WEIGHT...: how often an epoch has each of the bitext's first so many"
        " pairs, each of the next so many, and so on",
    )
    real_per_pseudo: Optional[float] = flag(
        None, "real pairs in an epoch for each synthetic one; by default each real pair comes once"
    )
    mono_lines: Optional[int] = flag(
        None, "use only this many monolingual sources, which follow the bitext's in --pseudo-subset"
    )

    back_translations: Optional[str] = flag(
        None, "PREFIX of a binarized source for each line of --mono-target-subset"
    )
    mono_target_subset: str = flag("mono_target", "the split whose lines were back-translated")
    back_translation_tag: bool = flag(False, "start each back-translated source with <s>")
    back_translation_noise: bool = flag(
        False, "drop, blank and move words of back-translated sources, anew in each epoch"
    )

    other_pairs: Optional[str] = flag(
        None,
        "SOURCE:TARGET,SOURCE:TARGET...: also learn these language pairs, from their training"
        " splits in the same data-bin; the dictionary needs a tag <rsl:SOURCE:TARGET> for each",
    )

    join_share: float = flag(
        0.0, "the share of pairs that is joined with one or two random others, anew in each epoch"
    )
    span_share: float = flag(
        0.0,
        "the share of pairs that gets placeholder symbols on both sides, at words that translate"
        " each other, anew in each epoch",
    )
    copy_share: float = flag(
        0.0,
        "the share of pairs in which a word and its translation are replaced by one made-up name"
        " or number, anew in each epoch",
    )

    augmentation: Augmentation = flag(  # type: ignore[valid-type]
        "none", "paraphrase each source anew in each epoch, by dropping words or swapping two"
    )
    word_dropout: float = flag(0.2, "the share of words that --augmentation word_dropout drops")
    paraphrase_data: Optional[str] = flag(
        None, "folder with stored paraphrases of the sources, as SPLIT.bin and SPLIT.idx"
    )
    paraphrases_per_pair: int = flag(1, "the number of paraphrases of each source (mu)")
    paraphrases_as_pairs: bool = flag(
        False, "train on a paraphrase in place of its source, with no consistency loss"
    )

    per_sentence_length_limit: bool = flag(
        False, "apply --max-len-a to each sentence's own source, not to the batch's longest"
    )
    min_length_ratio: float = flag(
        0.0,
        "a translation has at least this many times its source's subwords; implies"
        " --per-sentence-length-limit",
    )
    allow_loops: bool = flag(
        False, "let our search repeat a phrase any number of times, as fairseq's generator does"
    )
    require_gpu: bool = flag(False, "fail if torch sees no GPU, where fairseq would use the CPU")

    seed: int = II("common.seed")
    shard_id: int = II("dataset.shard_id")
    num_shards: int = II("dataset.num_shards")
    bf16: bool = II("common.bf16")
    update_freq: List[int] = II("optimization.update_freq")


def named_teachers(cfg: RSLTranslationConfig) -> list[str]:
    """Return the names in `--teachers`, in the order of the columns of `--teacher-logits`."""
    return [name.strip() for name in cfg.teachers.split(",") if name.strip()]
