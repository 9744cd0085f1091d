"""The tools that make synthetic text: shards of sources, teachers' translations, paraphrases."""

import json
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.commands.options import Number, Real, Text
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.inference.architecture import longest_translation
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.shards import Source, TeacherShard, read_sources, write_sources
from rsl_fairseq.storage import read_json, write_json
from rsl_fairseq.text.readers.lines import raw_lines
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings

app = typer.Typer()
Faults = Annotated[list[Path], typer.Option("--fault")]
Setup = Annotated[str, typer.Option(envvar="RSL_SETUP")]


@app.command()
def split(name: str, shards: Number, lines: int | None = None) -> None:
    """Cut dev or a binarized split into shards of sources, each with its text and its ids."""
    from rsl_fairseq.text.indexed import read_indexed

    if name == "dev":
        encode = TextPipeline(layout.DATA).source.encode
        sources: Iterator[Source] = (Source(row[0], encode(row[0])) for row in read_set(name))
    else:
        pairs = zip(raw_lines(layout.raw_file(name)), read_indexed(split_prefix(name)), strict=True)
        sources = (Source(*pair) for pair in pairs)
    for index in range(shards):
        write_sources(layout.shard_file(name, index), islice(sources, lines))
    if next(sources, None):
        raise UserError(f"{name} has more lines than {shards} shards hold.")


@app.command()
def untranslated(
    sources: Path, output: Path, work: Path, language: Text, faults: Faults, setup: Setup
) -> None:
    """Put the sources that OUTPUT lacks in the data-bin WORK, and print their number."""
    from rsl_fairseq.labels.teachers.model import write_data_bin

    new = TeacherShard(output, read_sources(sources), setup).untranslated
    if _all_have_failed(faults):
        new = []
    write_data_bin(work, new, _pipeline_from(language))
    print(len(new))


@app.command()
def collect(
    sources: Path,
    output: Path,
    work: Path,
    language: Text,
    faults: Faults,
    max_len_a: Real,
    max_len_b: Number,
    setup: Setup,
) -> None:
    """Complete OUTPUT with fairseq-generate's translations in WORK. A failed model gives none."""
    from rsl_fairseq.labels.teachers import model

    shard = TeacherShard(output, read_sources(sources), setup)
    rows: list[list[str]] = [[] for _ in shard.untranslated]
    if rows and not _all_have_failed(faults):
        rows = model.read_generated(model.generated_file(work), len(rows))
    longest = min(longest_translation(fault.with_name(layout.MODEL)) for fault in faults)
    limit = model.LengthLimit(max_len_a, max_len_b, longest)
    shard.complete(model.as_hypotheses(shard.untranslated, rows, _pipeline_from(language), limit))
    shutil.rmtree(work)


@app.command()
def teach(
    teacher: str,
    sources: Path,
    output: Path,
    device: Text,
    precision: Text,
    batch_tokens: Number,
    setup: Setup,
) -> None:
    """Have an outside teacher, given as JSON, translate the sources that OUTPUT lacks."""
    from rsl_fairseq.labels.teachers import outside_teacher

    shard, text = TeacherShard(output, read_sources(sources), setup), TextPipeline(layout.DATA)
    hardware = Hardware(device, precision, batch_tokens)
    chosen = outside_teacher(json.loads(teacher))
    shard.complete(chosen.hypotheses(shard.untranslated, text, hardware))


@app.command()
def tune_teacher(
    teacher: str,
    summary: Path,
    device: Text,
    precision: Text,
    batch_tokens: Number,
    key: Annotated[str, typer.Option(envvar="RSL_KEY")],
) -> None:
    """Tune a Hugging Face teacher, given as JSON, on the bitext, into the folder of SUMMARY."""
    from rsl_fairseq.labels.seq2seq_tuning import tune
    from rsl_fairseq.labels.teachers.huggingface import HuggingFaceTeacher

    (hardware := Hardware(device, precision, batch_tokens)).check()
    chosen, text = HuggingFaceTeacher.model_validate_json(teacher), TextSettings.load(layout.DATA)
    pair = text.source, text.target
    bitext = list(zip(*(raw_lines(layout.raw_file(f"train.{x}")) for x in pair), strict=True))
    dev = [row[:2] for row in read_set("dev") if all(row[:2])]
    model, settings = chosen.open(Hardware(device), pair), chosen.tune
    checkpoints = summary.parent.with_name("checkpoints") / key  # Another key resumes none.
    tune(
        model,
        bitext,
        dev,
        hardware,
        settings.max_updates,
        settings.learning_rate,
        checkpoints,
        summary,
    )


@app.command()
def join_pseudo(
    name: str,
    prefix: Path,
    shards: list[Path],
    ranks: Number,
    max_length: Number,
    filtered: bool = False,
) -> None:
    """Join a teacher's shards of the split NAME into PREFIX, and check that no line is missing."""
    from rsl_fairseq.labels.candidates import column_names
    from rsl_fairseq.labels.pseudo_corpus import join_translations
    from rsl_fairseq.text.indexed import count_lines

    symbols = TextPipeline(layout.DATA, name == "mono_target").target.dictionary.symbols
    prefixes = list(map(prefix.with_name, column_names(prefix.name, ranks)))
    lines = count_lines(split_prefix(name))
    counts = join_translations(shards, prefixes, lines, len(symbols), filtered, max_length)
    write_json(layout.counts_file(prefix), {"counts": counts})


@app.command()
def require_labels(
    counts: list[Path],
    faults: Annotated[list[Path], typer.Option("--fault", default_factory=list)],
    student: str = "A student",
) -> None:
    """Fail unless one of the teachers whose COUNTS files are given has a pseudo-label."""
    from rsl_fairseq.labels import pseudo_corpus

    teachers = {str(x).removesuffix(".counts.json"): read_json(x)["counts"] for x in counts}
    causes = [f"{x.parent} has {line}" for x in faults for line in raw_lines(x)]
    pseudo_corpus.require_labels(teachers, student, causes)


@app.command()
def paraphrase(
    name: str,
    prefix: Path,
    settings: str,
    seed: Number,
    device: Text,
    precision: Text,
    batch_tokens: Number,
) -> None:
    """Write mu paraphrases for each source of NAME, with an empty line for a rejected one."""
    from rsl_fairseq.labels.paraphrases.augmenter import Augmenter
    from rsl_fairseq.labels.paraphrases.settings import Consistency
    from rsl_fairseq.text.indexed import read_indexed

    text, hardware = TextPipeline(layout.DATA), Hardware(device, precision, batch_tokens)
    hardware.check()
    term = Consistency.model_validate(json.loads(settings))
    augmenter = Augmenter(term, text.settings.source, hardware)
    augmenter.write(read_indexed(split_prefix(name)), text.source, prefix, seed)
    write_json(
        layout.counts_file(prefix), {"counts": augmenter.counts, "samples": augmenter.samples}
    )


def split_prefix(name: str) -> Path:
    """Return the binarized lines of a split that a teacher reads: its sources, if it has any."""
    text = TextSettings.load(layout.DATA)
    language = text.target if name == "mono_target" else text.source
    return layout.split_prefix(name, (text.source, text.target), language)


def _all_have_failed(faults: list[Path]) -> bool:
    """A model's fault file is empty unless the model has diverged or collapsed."""
    return all(fault.stat().st_size for fault in faults)


def _pipeline_from(language: str) -> TextPipeline:
    return TextPipeline(layout.DATA, reverse=language != TextSettings.load(layout.DATA).source)
