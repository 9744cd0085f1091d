"""The steps of the stage `prepare`."""

import math
from dataclasses import dataclass
from pathlib import Path

from rsl_fairseq.config.experiment import Experiment, Pair
from rsl_fairseq.corpus.binarize import split_prefix
from rsl_fairseq.corpus.text_pipeline import text_files
from rsl_fairseq.pipeline.inputs import Content, Inputs
from rsl_fairseq.pipeline.layout import DATA, UNLABELLED, evaluation_file
from rsl_fairseq.pipeline.step import Step, flags, make_key, make_step, tool


@dataclass(frozen=True)
class Prepared:
    vocabulary: Step
    train: Step
    valid: Step
    unlabelled: Step
    sets: dict[str, Step]

    def steps(self) -> list[Step]:
        return [self.vocabulary, self.train, self.valid, self.unlabelled, *self.sets.values()]


def indexed_files(prefix: Path) -> list[str]:
    return [f"{prefix}.bin", f"{prefix}.idx"]


def prepare(experiment: Experiment, inputs: Inputs) -> Prepared:
    data, text = experiment.data, experiment.text
    source, target = experiment.languages.source, experiment.languages.target
    settings = flags(
        source=source,
        target=target,
        source_tokenizer=text.tokenizer(text.source_tokenizer, source),
        target_tokenizer=text.tokenizer(text.target_tokenizer, target),
        subwords=text.subwords,
        size=text.size or _vocabulary_size(experiment, inputs.train.rows),
        joint=text.joint,
    )
    vocabulary = make_step(
        "data/vocabulary",
        "prepare",
        make_key([settings, inputs.train.digest]),
        [tool("vocabulary", DATA, *_files(data.train), *settings)],
        text_files(DATA, source, target),
    )

    def binarize(split: str, words: list[object], content: list[Content], *sides: str) -> Step:
        prefixes = (split_prefix(DATA, split, source, target, side) for side in sides)
        return make_step(
            f"data/{split}",
            "prepare",
            make_key([split, text.max_length, [each.digest for each in content]], [vocabulary]),
            [tool(*map(str, words), folder=DATA, split=split, max_length=text.max_length)],
            [file for prefix in prefixes for file in indexed_files(prefix)],
            after=[vocabulary],
        )

    def evaluation_set(name: str, pair: Pair) -> Step:
        outputs = [evaluation_file(name, side) for side in ("source", "target")]
        script = [tool("copy-set", *_files([pair]), *outputs)]
        key = make_key(inputs.sets[name].digest)
        return make_step(f"data/sets/{name}", "prepare", key, script, outputs)

    sources = [pair.source for pair in data.train] + data.mono_source
    return Prepared(
        vocabulary,
        binarize("train", ["binarize-pairs", *_files(data.train)], [inputs.train], source, target),
        binarize(
            "valid", ["binarize-pairs", *_files([data.dev])], [inputs.sets["dev"]], source, target
        ),
        binarize(
            UNLABELLED, ["binarize-sources", *sources], [inputs.train, inputs.mono_source], source
        ),
        {
            name: evaluation_set(name, pair)
            for name, pair in ({"dev": data.dev} | data.test).items()
        },
    )


def _files(pairs: list[Pair]) -> list[Path]:
    return [path for pair in pairs for path in (pair.source, pair.target)]


def _vocabulary_size(experiment: Experiment, pairs: int) -> int:
    """2,000 for 10,000 pairs, 9,000 for 200,000, and 32,000 from 2.6 million on."""
    languages = experiment.languages.source, experiment.languages.target
    many_characters = any(name.lower()[:2] in ("zh", "cm", "ja", "jp", "ko") for name in languages)
    return min(max(round(math.sqrt(pairs) / 2) * 40, 8000 if many_characters else 1000), 32_000)
