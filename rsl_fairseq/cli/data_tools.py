"""`rsl tool`: the commands of the steps that need no model."""

from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.corpus.lines import read_lines, read_pairs
from rsl_fairseq.corpus.subwords import SubwordsName
from rsl_fairseq.corpus.tokenizers import TokenizerName
from rsl_fairseq.pipeline import layout
from rsl_fairseq.storage import write_lines

app = typer.Typer()
Text = Annotated[str, typer.Option()]
Number = Annotated[int, typer.Option()]
Folder = Annotated[Path, typer.Option()]
Sets = Annotated[list[str], typer.Option("--set")]


@app.command()
def vocabulary(
    folder: Path,
    files: list[Path],
    source: Text,
    target: Text,
    size: Number,
    source_tokenizer: TokenizerName = "none",
    target_tokenizer: TokenizerName = "none",
    subwords: SubwordsName = "sentencepiece",
    joint: bool = False,
) -> None:
    """Learn subwords and dictionaries from SOURCE TARGET [SOURCE TARGET ...]."""
    from rsl_fairseq.corpus.text_pipeline import TextSettings, learn_text_pipeline

    settings = TextSettings(source, target, source_tokenizer, target_tokenizer, subwords)
    learn_text_pipeline(folder, settings, _in_twos(files), size, joint)


@app.command()
def binarize_pairs(files: list[Path], folder: Folder, split: Text, max_length: Number) -> None:
    """Binarize SOURCE TARGET [SOURCE TARGET ...]."""
    from rsl_fairseq.corpus.binarize import binarize

    pairs = (pair for two in _in_twos(files) for pair in read_pairs(*two))
    print(dict(binarize(folder, split, pairs, 2, max_length)))


@app.command()
def binarize_sources(files: list[Path], folder: Folder, split: Text, max_length: Number) -> None:
    """Binarize the text that the E-step translates."""
    from rsl_fairseq.corpus.binarize import binarize

    rows = ([line] for path in files for line in read_lines(path))
    print(dict(binarize(folder, split, rows, 1, max_length)))


@app.command()
def copy_set(source: Path, target: Path, source_copy: Path, target_copy: Path) -> None:
    """Copy a dev or test set as it is read, with every line."""
    pairs = list(read_pairs(source, target))
    for side, copy in enumerate((source_copy, target_copy)):
        write_lines(copy, (pair[side] for pair in pairs))


@app.command()
def join_pseudo(prefix: Path, shards: list[Path]) -> None:
    """Join fairseq-generate's outputs for all shards, and check that no line is missing."""
    from rsl_fairseq.corpus.indexed import count_lines
    from rsl_fairseq.corpus.pseudo import join_shards
    from rsl_fairseq.corpus.text_pipeline import TextPipeline

    text = TextPipeline(layout.DATA)
    sources = layout.unlabelled_prefix(text.settings.source, text.settings.target)
    join_shards(shards, count_lines(sources), text.target, prefix)


@app.command()
def join_scores(folder: Path, teachers: Text, shards: Number) -> None:
    """Write m(y) for each teacher, from all scorers' shards."""
    from rsl_fairseq.inference.peer_scores import mean_of_peers, save_scores

    names = teachers.split(",")
    parts = [[layout.score_part(folder, name, index) for index in range(shards)] for name in names]
    for student, name in enumerate(names):
        save_scores(folder / f"{name}.npy", mean_of_peers(parts, student))


@app.command()
def results(models: list[Path], sets: Sets) -> None:
    """Score all translations, and copy the model that is best on dev."""
    from rsl_fairseq.pipeline.results import publish_results

    publish_results(models, sets)


def _in_twos(files: list[Path]) -> list[tuple[Path, Path]]:
    return list(zip(files[::2], files[1::2], strict=True))
