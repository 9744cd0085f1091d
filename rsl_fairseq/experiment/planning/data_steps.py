"""The steps of the stage `prepare`."""

import json
import math
from dataclasses import asdict

from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.inputs import SIDES, digest_of
from rsl_fairseq.experiment.planning.layout import DATA, TEXT, UNLABELLED
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.shell import flags, tool
from rsl_fairseq.text.language.codes import primary
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.text_pipeline import text_files


def prepare(planner: Planner) -> None:
    for name, content in planner.inputs.sets.items():
        output = layout.evaluation_file(name)
        script = tool("copy-set", _spelled(content.corpora[0]), output)
        planner.add(f"data/sets/{name}", "prepare", script, [output], flags(text=content.digest))
    used = ["train", "mono_source", *["mono_target"] * bool(planner.experiment.data.mono_target)]
    for name in used:
        _clean(planner, name)
    _vocabulary(planner)
    source, target = planner.experiment.pair
    _binarize(planner, "train", "train", source, target)
    _binarize(planner, "valid", "dev", source, target)
    _binarize(planner, UNLABELLED, "mono_source", source)
    if "mono_target" in used:
        _binarize(planner, "mono_target", "mono_target", target)


def _clean(planner: Planner, name: str) -> None:
    experiment, content = planner.experiment, planner.inputs.training[name]
    sets = list(planner.inputs.sets) if experiment.cleaning.held_out else []
    outputs = [TEXT / f"{name}.{experiment.pair[side]}" for side in SIDES[name]]
    words = [word for corpus in content.corpora for word in ("--corpus", _spelled(corpus))]
    words += [word for each in sets for word in ("--set", each)]
    planner.add(
        TEXT / name,
        "prepare",
        tool("clean", name, *outputs, *words, deduplicate=experiment.cleaning.duplicates),
        [*outputs, layout.counts_file(TEXT / name)],
        _content(planner, name) + flags(**dict(sorted(content.counts.items()))),
        after=[planner.data(f"sets/{each}") for each in sets],
    )


def _content(planner: Planner, name: str) -> list[str]:
    """What decides the cleaned text. Later steps depend on this, and not on what was removed."""
    deduplicate = planner.experiment.cleaning.duplicates
    return flags(**{name: planner.inputs.training[name].digest}, deduplicate=deduplicate)


def _vocabulary(planner: Planner) -> None:
    text, (source, target) = planner.experiment.text, planner.experiment.pair
    settings = flags(
        source=source,
        target=target,
        source_tokenizer=text.tokenizer(text.source_tokenizer, source),
        target_tokenizer=text.tokenizer(text.target_tokenizer, target),
        subwords=text.subwords,
        romanian_diacritics=text.romanian_diacritics,
    )
    if text.existing:
        files = text.existing.files()
        script, content = tool("vocabulary", *files, *settings), flags(files=digest_of(*files))
    else:
        size = text.size or _vocabulary_size(source, target, planner.inputs.training["train"].rows)
        settings += flags(size=size, joint=text.joint)
        script = tool("vocabulary", *settings, workers=planner.machine.cores)
        content = _content(planner, "train")
    planner.add(
        DATA / "vocabulary",
        "prepare",
        script,
        text_files(DATA, source, target),
        settings + content,
        after=[planner.data("text/train")],
        uses="cores",
    )


def _binarize(planner: Planner, split: str, name: str, *languages: str) -> None:
    experiment, needs = planner.experiment, [planner.data("vocabulary")]
    ratio = experiment.cleaning.max_ratio if split == "train" else None
    settings = flags(max_length=experiment.text.max_length, max_ratio=ratio)
    if name == "dev":
        needs.append(planner.data("sets/dev"))
    if split == UNLABELLED:
        needs.append(planner.data("train"))
    prefixes = (layout.split_prefix(split, experiment.pair, language) for language in languages)
    outputs = [file for prefix in prefixes for file in layout.indexed_files(prefix)]
    planner.add(
        DATA / split,
        "prepare",
        tool("binarize", split, name, *languages, *settings, workers=planner.machine.cores),
        [*outputs, layout.counts_file(DATA / split)],
        settings + ([] if name == "dev" else _content(planner, name)),
        needs,
        after=[] if name == "dev" else [planner.data(f"text/{name}")],
        uses="core" if name == "dev" else "cores",
    )


def _spelled(corpus: Corpus) -> str:
    return json.dumps({key: value for key, value in asdict(corpus).items() if value}, default=str)


def _vocabulary_size(source: str, target: str, pairs: int) -> int:
    """2,000 for 10,000 pairs, 9,000 for 200,000, and 32,000 from 2.6 million on."""
    many_characters = {primary(source), primary(target)} & {"zh", "ja", "ko"}
    return min(max(round(math.sqrt(pairs) / 2) * 40, 8000 if many_characters else 1000), 32_000)
