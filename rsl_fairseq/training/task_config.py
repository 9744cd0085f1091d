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
    pseudo_data: Optional[str] = flag(None, "folder with TEACHER.bin and .idx for each teacher")
    pseudo_subset: str = flag("unlabelled", "the split whose sources the teachers translated")
    teachers: str = flag("", "names of the teachers, separated by commas")
    student: Optional[str] = flag(None, "this model's name, if it is one of the teachers")
    own_outputs: OwnOutputs = flag(  # type: ignore[valid-type]
        "imitate", "use of the student's own translations: Eq. 4, cross-entropy, or none"
    )
    peer_scores: Optional[str] = flag(None, "Eq. 4: .npy file with m(y) for each own translation")
    teacher_logits: Optional[str] = flag(None, ".npy file [sources, teachers]; draw by its softmax")
    real_per_pseudo: Optional[float] = flag(None, "real pairs in an epoch for each synthetic one")
    mono_lines: Optional[int] = flag(None, "use only so many pseudo sources beyond the bitext's")

    back_translations: Optional[str] = flag(None, "PREFIX of a source for each line of mono_target")
    back_translation_tag: bool = flag(False, "start those sources with <s>")
    back_translation_noise: bool = flag(False, "drop, blank and move their words")

    augmentation: Augmentation = flag(  # type: ignore[valid-type]
        "none", "draw paraphrases afresh each epoch"
    )
    word_dropout: float = flag(0.2, "the share of words that word_dropout leaves out")
    paraphrase_data: Optional[str] = flag(None, "folder with paraphrases in SPLIT.bin and .idx")
    paraphrases_per_pair: int = flag(1, "mu")
    paraphrases_as_pairs: bool = flag(False, "let paraphrases stand in for their sources")

    shard: Optional[str] = flag(None, "decode only part I/N of the sources, with I from 0")
    per_sentence_length_limit: bool = flag(
        False, "apply --max-len-a to each sentence's own source, not to the batch's longest"
    )
    require_gpu: bool = flag(False, "fail if torch sees no GPU, where fairseq would use the CPU")
    seed: int = II("common.seed")
    update_freq: List[int] = II("optimization.update_freq")
