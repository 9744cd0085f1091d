"""The tools that make and judge synthetic data."""

import json
from collections.abc import Iterator
from pathlib import Path

import typer

from rsl_fairseq.experiment.commands.options import Number, Text
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.storage import published, write_json, write_lines
from rsl_fairseq.text.parallel import chunks
from rsl_fairseq.text.readers.lines import raw_lines
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings

app = typer.Typer()


@app.command()
def join_pseudo(
    prefix: Path,
    shards: list[Path],
    rank: Number,
    ranks: Number,
    filtered: bool = False,
    reverse: bool = False,
) -> None:
    """Join fairseq-generate's outputs for all shards, and check that no line is missing."""
    from rsl_fairseq.labels.pseudo import join_shards

    sources = _lines_of("mono_target" if reverse else layout.UNLABELLED)
    text = TextPipeline(layout.DATA, reverse)
    counts = join_shards(shards, sources, text, prefix, filtered, rank, ranks)
    write_json(layout.counts_file(prefix), {"counts": counts})


@app.command()
def consensus(pseudo: Path, output: Path, teachers: Text) -> None:
    """Write the logit of drawing each teacher's translation of each source."""
    import numpy as np

    from rsl_fairseq.labels.consensus import consensus_logits
    from rsl_fairseq.text.indexed import count_lines

    names = teachers.split(",")
    rows = zip(*(raw_lines(pseudo / f"{name}.txt") for name in names), strict=True)
    shape = count_lines(pseudo / names[0]), len(names)
    with published(output) as draft:
        logits, start = np.lib.format.open_memmap(draft, "w+", np.float32, shape), 0
        for part in chunks(rows, 5000):
            logits[start : start + len(part)] = consensus_logits(part)
            start += len(part)
        logits.flush()


@app.command()
def score(
    checkpoint: Path,
    pseudo: Path,
    output: Path,
    scorer: Text,
    teachers: Text,
    shard: Text,
    device: Text,
    precision: Text,
    batch_tokens: Number,
) -> None:
    """Score one shard of every other teacher's translations."""
    from rsl_fairseq.inference.loading import load_model, load_task
    from rsl_fairseq.labels.peer_scores import save_scores, score_shard

    model = load_model(checkpoint, load_task(layout.DATA), Hardware(device, precision))
    peers = [pseudo / name for name in teachers.split(",") if name != scorer]
    sources = _lines_of(layout.UNLABELLED)
    save_scores(output, score_shard(model, sources, peers, shard, batch_tokens))


@app.command()
def join_scores(folder: Path, teachers: Text, shards: Number) -> None:
    """Write m(y) for each teacher, from all scorers' shards."""
    from rsl_fairseq.labels.peer_scores import mean_of_peers, save_scores

    names = teachers.split(",")
    parts = [[layout.score_part(folder, name, index) for index in range(shards)] for name in names]
    for student, name in enumerate(names):
        save_scores(folder / f"{name}.npy", mean_of_peers(parts, student))


@app.command()
def paraphrase(
    split: str,
    prefix: Path,
    settings: str,
    seed: Number,
    device: Text,
    precision: Text,
    batch_tokens: Number,
) -> None:
    """Write mu paraphrases for each source of SPLIT, with an empty line for a rejected one."""
    from rsl_fairseq.labels.paraphrases.augmenter import Augmenter
    from rsl_fairseq.labels.paraphrases.settings import Consistency
    from rsl_fairseq.text.indexed import indexed_writer, read_indexed

    text, hardware = TextPipeline(layout.DATA), Hardware(device, precision, batch_tokens)
    term = Consistency.model_validate(json.loads(settings))
    augmenter, codec = Augmenter(term, text.settings.source, hardware), text.source
    sources = map(codec.decode, read_indexed(_lines_of(split)))
    with indexed_writer(prefix, len(codec.dictionary.symbols)) as append:

        def rows() -> Iterator[str]:
            for source, paraphrases in augmenter(sources, seed):
                for each in paraphrases:
                    append(codec.encode(each))
                yield "\t".join([source, *paraphrases])

        write_lines(Path(f"{prefix}.tsv"), rows())
    write_json(
        layout.counts_file(prefix), {"counts": augmenter.counts, "samples": augmenter.samples}
    )


def _lines_of(split: str) -> Path:
    text = TextSettings.load(layout.DATA)
    language = text.target if split == "mono_target" else text.source
    return layout.split_prefix(split, (text.source, text.target), language)
