"""A model folder: weights, a text pipeline, and how to decode."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.storage import read_json, write_json
from rsl_fairseq.text.text_pipeline import SETTINGS

MODEL = "model.pt"
DECODING = "decoding.json"


@dataclass(frozen=True)
class DecodingSettings:
    """How a model folder decodes: the content of its `decoding.json`.

    A translation has at most `max_length_ratio` times its source's subwords, with EOS, plus
    `extra_length`. `options` are more generation flags, such as `unkpen` and
    `min_length_ratio`; a file that has any is of format 2.
    """

    beam: int
    length_penalty: float
    max_length_ratio: float
    extra_length: int
    checkpoints: list[str] = field(default_factory=lambda: [MODEL])  # relative to the folder
    options: dict[str, float] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> "DecodingSettings":
        """Read a model folder's settings, or raise a `UserError` if it is no such folder."""
        if not is_model_folder(folder):
            raise UserError(
                f"{folder} lacks {DECODING} or {SETTINGS}. Give a model folder, such as RUN/best."
            )
        return cls(**read_json(folder / DECODING, 2))

    def with_min_length(self, ratio: float) -> "DecodingSettings":
        """Return these settings with that `min_length_ratio`, or as they are for 0."""
        return replace(self, options=self.options | {"min_length_ratio": ratio}) if ratio else self

    def save(self, folder: Path) -> None:
        """Write `decoding.json` to `folder`."""
        content = asdict(self)
        if not self.options:
            del content["options"]
        write_json(folder / DECODING, content, 2 if self.options else 1)


def is_model_folder(folder: Path) -> bool:
    """Return whether `folder` has the settings files of a model folder."""
    return (folder / DECODING).is_file() and (folder / SETTINGS).is_file()
