"""The schema of an experiment file."""

import re
import zlib
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator

from rsl_fairseq.config.fields import Count, File, Flags, Name, Section, as_list
from rsl_fairseq.config.rounds import Kind, Method, Rounds, Tuning
from rsl_fairseq.config.training import Schedule, Training, base_schedule, tuning_schedule
from rsl_fairseq.corpus.subwords import SubwordsName
from rsl_fairseq.corpus.tokenizers import TokenizerName

FAMILIES = ("transformer", "dynamicconv", "hybrid_rnmt", "convs2s")
SIZES = ("micro", "tiny", "iwslt", "base", "big")
# These are the names of other things in a run folder.
RUN_ENTRIES = (
    *("base", "best", "data", "logs"),
    *("config.yaml", "environment.json", "results.json", "report.html"),
)
_ROUND_ENTRIES = ("pseudo", "scores")

Language = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]
Files = Annotated[list[File], BeforeValidator(as_list)]


class Languages(Section):
    source: Language
    target: Language

    @model_validator(mode="after")
    def _differ(self) -> "Languages":
        if self.source.lower() == self.target.lower():
            raise ValueError("source and target must have different names")
        return self


class Pair(Section):
    source: File
    target: File


class Data(Section):
    train: Annotated[list[Pair], BeforeValidator(as_list), Field(min_length=1)]
    dev: Pair
    test: dict[Name, Pair] = {}
    mono_source: Files = []
    mono_target: Files = []

    @field_validator("test")
    @classmethod
    def _not_dev(cls, sets: dict[str, Pair]) -> dict[str, Pair]:
        if "dev" in sets:
            raise ValueError("a test set cannot be named dev")
        return sets


class Text(Section):
    subwords: SubwordsName = "sentencepiece"
    size: Count | None = None
    joint: bool = True
    source_tokenizer: TokenizerName | None = None
    target_tokenizer: TokenizerName | None = None
    max_length: int = Field(250, gt=0, le=500)

    def tokenizer(self, given: TokenizerName | None, language: str) -> TokenizerName:
        """SentencePiece needs no tokenizer, but subword-nmt needs words."""
        if given or self.subwords == "sentencepiece":
            return given or "none"
        return "jieba" if is_chinese(language) else "moses"


class Model(Section):
    arch: str
    direction: Literal["l2r", "r2l"] = "l2r"
    seed: int | None = Field(None, ge=0, lt=2**31)
    flags: Flags = ""
    training: Training = Training()

    @field_validator("arch")
    @classmethod
    def _known(cls, arch: str) -> str:
        if arch not in (f"rsl_{family}_{size}" for family in FAMILIES for size in SIZES):
            raise ValueError(
                f"{arch} is not rsl_FAMILY_SIZE, with FAMILY one of {', '.join(FAMILIES)} and"
                f" SIZE one of {', '.join(SIZES)}"
            )
        return arch


class Decoding(Section):
    beam: Count = 5
    length_penalty: Literal["calibrate"] | float = "calibrate"
    max_length_ratio: float = Field(2.0, gt=0, le=10)


class Experiment(Section):
    languages: Languages
    data: Data
    models: Annotated[dict[Name, Model], Field(min_length=1)]
    seed: int = Field(1, ge=0)
    text: Text = Text()
    training: Training = Training()
    decoding: Decoding = Decoding()
    rounds: Rounds = Rounds()
    methods: dict[Name, Method] = {kind: Method() for kind in get_args(Kind)}

    @field_validator("methods", mode="before")
    @classmethod
    def _names_alone(cls, methods: Any) -> Any:
        if isinstance(methods, dict):
            return {name: settings or {} for name, settings in methods.items()}
        return {str(name): {} for name in as_list(methods)}

    @model_validator(mode="after")
    def _well_named(self) -> "Experiment":
        for name in self.models:
            if name in _ROUND_ENTRIES:
                raise ValueError(f"models.{name}: a run folder uses that name; choose another")
        for name, method in self.methods.items():
            if name in RUN_ENTRIES:
                raise ValueError(f"methods.{name}: a run folder uses that name; choose another")
            if self.kind(name) not in get_args(Kind):
                kinds = ", ".join(get_args(Kind))
                raise ValueError(f"methods.{name}: name it, or give it a kind, among {kinds}")
            if unknown := [model for model in method.models if model not in self.models]:
                raise ValueError(f"methods.{name}.models: {unknown[0]} is not among the models")
            if self.kind(name) == "rsl" and self.rounds.count and len(self.models) < 2:
                raise ValueError(
                    f"methods.{name}: RSL needs at least two models. Add one, leave this method"
                    " out of `methods`, or set rounds.count to 0"
                )
        return self

    @model_validator(mode="after")
    def _trainable(self) -> "Experiment":
        for model in self.models:
            self._check_schedule(f"training of {model}", self.schedule(model))
        for method in self.methods if self.rounds.count else ():
            for model in self.students(method):
                self._check_schedule(
                    f"{method} rounds of {model}", self.tuning_schedule(method, model)
                )
        return self

    def _check_schedule(self, place: str, schedule: Schedule) -> None:
        if schedule.tokens_per_update <= self.text.max_length:
            raise ValueError(
                f"{place}: tokens_per_update ({schedule.tokens_per_update}) must be above"
                f" text.max_length ({self.text.max_length}), or long pairs would fit no batch"
            )
        if schedule.schedule == "linear" and schedule.warmup_updates >= schedule.max_updates:
            raise ValueError(
                f"{place}: warmup_updates ({schedule.warmup_updates}) must be below max_updates"
                f" ({schedule.max_updates})"
            )

    def kind(self, method: str) -> str:
        return self.methods[method].kind or method

    def students(self, method: str) -> list[str]:
        chosen = self.methods[method].models
        return [name for name in self.models if name in chosen or not chosen]

    def schedule(self, model: str) -> Schedule:
        settings = self.models[model]
        return base_schedule(settings.arch.rpartition("_")[2], self.training, settings.training)

    def tuning(self, method: str) -> Tuning:
        return self.methods[method].within(self.rounds)

    def tuning_schedule(self, method: str, model: str) -> Schedule:
        return tuning_schedule(self.schedule(model), self.tuning(method).training)

    def model_seed(self, model: str) -> int:
        """From the name, so that copies of one architecture differ and the order is no matter."""
        given = self.models[model].seed
        return zlib.crc32(f"{self.seed} {model}".encode()) % 10**6 if given is None else given


def is_chinese(language: str) -> bool:
    return re.split("[-_]", language.lower())[0] in ("zh", "zho", "cmn")
