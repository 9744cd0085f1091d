"""Teachers give candidate translations for a shard of sources.

The run's own models are `ModelTeacher`s. To add a kind of `outside_teachers`, subclass
`OutsideTeacher` and list it below.
"""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

from rsl_fairseq.labels.teachers.file import FileTeacher
from rsl_fairseq.labels.teachers.huggingface import HuggingFaceTeacher
from rsl_fairseq.labels.teachers.outside import OutsideTeacher

# By the key that marks each kind in a config.
OUTSIDE_TEACHERS: dict[str, type[OutsideTeacher]] = {
    "file": FileTeacher,
    "huggingface": HuggingFaceTeacher,
}


def outside_teacher(settings: Any, context: Any = None) -> OutsideTeacher:
    """Return the teacher that a section of `outside_teachers` describes."""
    kinds = [kind for kind in OUTSIDE_TEACHERS if isinstance(settings, dict) and kind in settings]
    if len(kinds) != 1:
        raise ValueError(f"give one of the keys {', '.join(OUTSIDE_TEACHERS)}")
    return OUTSIDE_TEACHERS[kinds[0]].model_validate(settings, context=context)


def _by_kind(settings: Any, info: ValidationInfo) -> OutsideTeacher:
    return outside_teacher(settings, info.context)


AnyOutsideTeacher = Annotated[SerializeAsAny[OutsideTeacher], BeforeValidator(_by_kind)]
