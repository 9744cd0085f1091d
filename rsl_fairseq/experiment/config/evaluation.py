"""The settings of decoding and of scoring."""

from typing import Annotated, Literal

from pydantic import Field, field_validator, model_validator

from rsl_fairseq.experiment.config.decoding_flags import search_options
from rsl_fairseq.inference.bleu_tokenizers import BleuTokenizer
from rsl_fairseq.schema import File, Flags, Name, Names, Section

METRIC_KEYS = {"bleu": "bleu", "chrf": "chrf", "chrf++": "chrf_pp"}  # in a stored score
METRIC_TITLES = {"bleu": "BLEU", "chrf": "chrF", "chrf++": "chrF++"}


class Decoding(Section):
    beam: int = Field(5, gt=0, le=100)
    """The beam size for dev, for test and in the model folders. A model with `from` brings its own
    as the default, and its `flags` too."""
    length_penalty: Literal["calibrate"] | Annotated[float, Field(ge=-10, le=10)] = "calibrate"
    """A number, or `calibrate` to [choose one on dev](method.md#length-penalty) for each model."""
    max_length_ratio: float | None = Field(None, gt=0, le=10)
    """A translation has at most this many times its source's subwords, plus 10. By default 2, or
    as much more as 99.9% of the bitext needs."""
    min_length_ratio: float | None = Field(None, ge=0, le=10)
    """A translation has at least this many times its source's subwords. By default it is [chosen on
    dev](method.md#length-penalty) if the length penalty is, and otherwise 0."""
    flags: Flags = ""
    """More flags of `fairseq-generate`, for the E-step, dev, test and the model folders alike:
    `--no-repeat-ngram-size`, `--unkpen`, `--min-len` and `--temperature`."""

    @field_validator("flags")
    @classmethod
    def _acting(cls, flags: str) -> str:
        search_options(flags)
        return flags

    @model_validator(mode="after")
    def _within_the_limit(self) -> "Decoding":
        if (self.min_length_ratio or 0) > (self.max_length_ratio or 2):
            raise ValueError("this min_length_ratio needs a max_length_ratio at least as large")
        return self

    @property
    def options(self) -> dict[str, float]:
        """The values of `flags`, and a given `min_length_ratio`, by the names of their flags."""
        minimum = {"min_length_ratio": self.min_length_ratio} if self.min_length_ratio else {}
        return search_options(self.flags) | minimum

    @property
    def chooses_min_length(self) -> bool:
        """Whether each model gets a `min_length_ratio` of its own, from dev."""
        return self.min_length_ratio is None and self.length_penalty == "calibrate"


class Evaluation(Section):
    metric: Literal["bleu", "chrf", "chrf++"] = "bleu"
    """The score that makes every choice on dev, and that gains are given in."""
    bleu_tokenizer: BleuTokenizer | None = None
    """sacreBLEU's tokenizer for BLEU. By default it follows the target language and its script."""
    ensembles: dict[Name, Annotated[Names, Field(min_length=2)]] = {}
    """Lists of models, by name. Each is scored before the rounds, and after each that tunes it."""
    systems: Annotated[dict[Name, dict[Name, File]], Field(max_length=100)] = {}
    """[Outside output](pipeline.md#other-systems-and-other-runs) to score beside the run's: for
    each system's name, its file of translations for dev or any test set."""
    last_checkpoint: bool = False
    """Also score each model's last checkpoint, without averaging, as `MODEL.last`."""
    uncased_tokenized: bool = False
    """Also give the BLEU of lowercased, Moses-tokenized text, as some papers do."""

    def scoring(self, reverse: bool = False) -> dict[str, str | None]:
        """Return the options of the tools that score dev. The reverse model's output is sources."""
        return {"metric": self.metric, "bleu_tokenizer": None if reverse else self.bleu_tokenizer}
