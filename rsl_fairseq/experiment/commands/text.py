"""The tools of the stage `prepare`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.experiment.commands.options import Number, Real, Sets, Text
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.storage import write_json, write_lines
from rsl_fairseq.text.language.tokenizers import Diacritics, TokenizerName
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.readers.lines import raw_lines
from rsl_fairseq.text.segmented import unpacked, write_rows
from rsl_fairseq.text.subwords import SubwordsName
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings

app = typer.Typer()
Removed = Annotated[Path | None, typer.Option(help="The file that lists the removed lines.")]


@app.command()
def copy_set(
    corpus: Annotated[str, typer.Argument(help="The files and how to read them, as JSON.")],
    output: Path,
    skip: Annotated[str, typer.Option(help="Rows to leave out, from 1, such as 3,17.")] = "",
) -> None:
    """Copy a dev or test set as it is read, with tabs between a source and its references."""
    skipped = set(map(int, filter(None, skip.split(","))))
    rows = list((reader := Corpus.from_json(corpus)).rows())
    kept = [row for number, row in enumerate(rows, 1) if number not in skipped]
    write_rows(output, kept, reader.keep_subwords)
    counts = {"kept": len(kept), "in_training": len(rows) - len(kept)}
    write_json(layout.counts_file(output.with_suffix("")), {"counts": counts})


@app.command()
def clean(
    name: str,
    outputs: list[Path],
    sets: Sets,
    corpora: Annotated[list[str], typer.Option("--corpus", default_factory=list)],
    bitext: Annotated[
        list[Path], typer.Option(default_factory=list, help="The cleaned bitext's two files.")
    ],
    deduplicate: bool = False,
    filters: Annotated[str, typer.Option(help="Keys of `cleaning`, with commas.")] = "",
    removed: Removed = None,
) -> None:
    """Write the text of data.NAME without what is empty, repeated, in the sets or filtered out."""
    from rsl_fairseq.experiment.planning.inputs import held_out_rows, sides_of
    from rsl_fairseq.text.cleaning import Cleaner
    from rsl_fairseq.text.filters.sample import Sample

    cleaner = Cleaner(
        list(map(Corpus.from_json, corpora)), sides_of(name), filters.split(",") if filters else []
    )
    pairs = zip(*(map(unpacked, raw_lines(path)) for path in bitext), strict=True)
    cleaner.learn(Sample(rows=pairs).rows())
    held_out = cleaner.held_out(held_out_rows(name, [row for x in sets for row in read_set(x)]))
    tally = cleaner.write(held_out, deduplicate, outputs, removed)
    examples = {"examples": tally.examples} if tally.examples else {}
    write_json(layout.counts_file(layout.TEXT / name), {"counts": tally.counts, **examples})


@app.command()
def weigh_corpora(corpora: list[str], weights: Text, mojibake: bool = False) -> None:
    """Write the value of `--corpus-weights`, for the bitext's corpora and their `weights`."""
    from rsl_fairseq.text.corpus_sizes import corpus_sizes

    readers = list(map(Corpus.from_json, corpora))
    sides = (raw_lines(layout.raw_file(f"train.{x}")) for x in readers[0].languages)
    sizes = corpus_sizes((each.rows() for each in readers), zip(*sides, strict=True), mojibake)
    parts = (f"{size}:{weight}" for size, weight in zip(sizes, weights.split(","), strict=True))
    write_lines(layout.CORPUS_WEIGHTS, [",".join(parts)])


@app.command()
def vocabulary(
    source: Text,
    target: Text,
    existing: Annotated[list[Path] | None, typer.Argument()] = None,
    size: Annotated[int | None, typer.Option(help="By default from the number of pairs.")] = None,
    source_tokenizer: TokenizerName = "none",
    target_tokenizer: TokenizerName = "none",
    subwords: SubwordsName = "sentencepiece",
    romanian_diacritics: Diacritics = "keep",
    joint: bool = False,
    workers: int = 1,
    placeholders: bool = False,
    related: Annotated[list[str] | None, typer.Option(help="A pair, as SOURCE:TARGET.")] = None,
) -> None:
    """Learn subwords and dictionaries from the bitext, or copy the EXISTING files."""
    from rsl_fairseq.text.vocabulary import adopt_vocabulary, learn_vocabulary

    settings = TextSettings(
        source, target, source_tokenizer, target_tokenizer, subwords, romanian_diacritics
    )
    if existing:
        adopt_vocabulary(layout.DATA, settings, existing)
    else:
        bitext = [layout.TEXT / f"train.{language}" for language in (source, target)]
        pairs = [(first, second) for first, second in (x.split(":") for x in related or ())]
        others = {pair: _related_files(pair) for pair in pairs}
        learn_vocabulary(layout.DATA, settings, bitext, size, joint, workers, placeholders, others)


def _related_files(pair: tuple[str, str]) -> list[Path]:
    return [layout.TEXT / f"{layout.related_name(pair)}.{language}" for language in pair]


@app.command()
def binarize_related(
    source: str, target: str, max_length: Number, max_ratio: Real, workers: Number
) -> None:
    """Turn a related pair's cleaned text into fairseq's binary files, as its split `train`."""
    from rsl_fairseq.text import binarize

    text, pair = TextPipeline(layout.DATA), (source, target)
    prefixes = (layout.split_prefix("train", pair, language) for language in pair)
    sides = list(zip((text.source, text.target), prefixes, strict=True))
    rows = zip(*map(raw_lines, _related_files(pair)), strict=True)
    counts = binarize.binarize(rows, sides, binarize.Limits(max_length, max_ratio), workers)
    write_json(layout.counts_file(layout.DATA / layout.related_name(pair)), {"counts": counts})


@app.command()
def binarize(
    split: str,
    name: str,
    languages: list[str],
    max_length: Number,
    workers: Number,
    max_ratio: float = math.inf,
    sample: int | None = None,
    removed: Removed = None,
) -> None:
    """Turn the cleaned text NAME into fairseq's binary files for SPLIT.

    The text of the lines that are kept is written too, line for line, except for dev. The split
    `unlabelled` begins with the sources of `train`.
    """
    from rsl_fairseq.text import binarize
    from rsl_fairseq.text.indexed import read_indexed

    text = TextPipeline(layout.DATA)
    pair = text.settings.source, text.settings.target
    codecs = dict(zip(pair, (text.source, text.target), strict=True))
    rows: Iterable[Sequence[str]]
    if name == "dev":
        rows = (row[:2] for row in read_set(name))
    else:
        files = (raw_lines(layout.TEXT / f"{name}.{language}") for language in languages)
        rows = zip(*(map(unpacked, lines) for lines in files), strict=True)
    if sample:
        rows = _sampled(layout.TEXT / f"{name}.{languages[0]}", sample)
    raw = [layout.DATA / f"{split}.{language}.txt" for language in languages]
    if len(languages) == 1:
        raw = [layout.DATA / f"{split}.txt"]
    sources = layout.split_prefix("train", pair, pair[0])
    counts = binarize.binarize(
        rows,
        [(codecs[language], layout.split_prefix(split, pair, language)) for language in languages],
        binarize.Limits(max_length, max_ratio),
        workers,
        read_indexed(sources) if split == layout.UNLABELLED else (),
        () if name == "dev" else raw,
        raw_lines(layout.DATA / f"train.{pair[0]}.txt") if split == layout.UNLABELLED else (),
        removed,
    )
    write_json(layout.counts_file(layout.DATA / split), {"counts": counts})


def _sampled(path: Path, size: int) -> Iterator[Sequence[str]]:
    """So many distinct lines of a file of cleaned text, in their order."""
    from rsl_fairseq.text.filters.sample import Sample

    chosen = {row[0] for row in Sample(size, zip(raw_lines(path))).rows()}
    for line in raw_lines(path):
        if line in chosen:
            chosen.remove(line)
            yield [unpacked(line)]
