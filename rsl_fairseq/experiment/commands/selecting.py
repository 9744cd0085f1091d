"""The tools that score the teachers' translations, and select pseudo-labels from them."""

from pathlib import Path

import typer

from rsl_fairseq.experiment.commands.options import (
    File,
    NBest,
    Number,
    Scores,
    Text,
    nbest_files,
    score_files,
)
from rsl_fairseq.experiment.commands.teaching import split_prefix
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.shards import read_sources
from rsl_fairseq.storage import read_json, write_json
from rsl_fairseq.text.parallel import chunks
from rsl_fairseq.text.text_pipeline import TextSettings

app = typer.Typer()


@app.command()
def score(
    checkpoint: Path,
    sources: Path,
    output: Path,
    nbest: NBest,
    fault: File,
    device: Text,
    precision: Text,
    batch_tokens: Number,
    filtered: bool = False,
    reverse: bool = False,
) -> None:
    """Write a model's log-probability of each candidate in a shard. An unfit model gives none."""
    import numpy as np

    from rsl_fairseq.inference.loading import load_model, load_task
    from rsl_fairseq.labels.candidates import read_pools
    from rsl_fairseq.labels.pseudo_corpus import save_table
    from rsl_fairseq.labels.scorers import score_pools

    lines, files = read_sources(sources), nbest_files(nbest)
    scores = np.full((len(lines), sum(file.ranks for file in files)), np.nan)
    if lines and not fault.stat().st_size:
        model = load_model(checkpoint, load_task(checkpoint.parent), Hardware(device, precision))
        score_pools(model, lines, read_pools(files, filtered), scores, reverse, batch_tokens)
    save_table(output, scores)


@app.command()
def peer_scores(output: Path, tables: list[Path], columns: Text) -> None:
    """Write a student's m(y) from each peer's TABLES, shard by shard, given its column in each."""
    import numpy as np

    from rsl_fairseq.labels.pseudo_corpus import join_tables
    from rsl_fairseq.labels.scorers import mean_of_peers

    places = list(map(int, columns.split(",")))
    shards = (zip(shard, places, strict=True) for shard in chunks(tables, len(places)))
    means = (mean_of_peers([np.load(path)[:, at] for path, at in shard]) for shard in shards)
    join_tables(means, output, _unlabelled_lines())


@app.command()
def judge_labels(
    output: Path,
    weights: Path,
    selector: Text,
    nbest: NBest,
    scores: Scores,
    metric: Text,
    bleu_tokenizer: str | None = None,
    filtered: bool = False,
) -> None:
    """Score on dev a selector's labels and each teacher's, and write the selector's weights."""
    from rsl_fairseq.inference.metrics import Scorer
    from rsl_fairseq.labels.candidates import read_pools
    from rsl_fairseq.labels.judging import cross_validated_labels, first_choices
    from rsl_fairseq.labels.selectors import SELECTORS
    from rsl_fairseq.labels.selectors.judge import Judge

    kind, files = SELECTORS[selector], nbest_files(nbest)
    pools = list(read_pools(files, filtered, score_files(scores)))
    references, language = (
        [row[1:] for row in read_set("dev")],
        TextSettings.load(layout.DATA).target,
    )
    scorer = Scorer(references, language, bleu_tokenizer)
    judge = Judge(pools, scorer, metric)
    labels = scorer.score(cross_validated_labels(kind, pools, judge))._asdict()
    teachers = {x.teacher: scorer.score(first_choices(x.path))._asdict() for x in files}
    write_json(output, {"selector": selector, "labels": labels, "teachers": teachers})
    write_json(weights, {"weights": kind.fit(list(filter(None, pools)), judge)})


@app.command()
def select(
    output: Path,
    selector: Text,
    nbest: NBest,
    scores: Scores,
    weights: Path | None = None,
    filtered: bool = False,
) -> None:
    """Write the logit of drawing each candidate of a shard as its source's pseudo-label."""
    from rsl_fairseq.labels.candidates import read_pools
    from rsl_fairseq.labels.pseudo_corpus import save_table
    from rsl_fairseq.labels.selectors import SELECTORS

    files, fitted = nbest_files(nbest), read_json(weights)["weights"] if weights else {}
    pools = read_pools(files, filtered, score_files(scores))
    save_table(output, SELECTORS[selector](fitted).logits(pools, sum(x.ranks for x in files)))


@app.command()
def join_logits(output: Path, shards: list[Path]) -> None:
    """Join the shards' logits into the file that `--teacher-logits` reads."""
    import numpy as np

    from rsl_fairseq.labels.pseudo_corpus import join_tables

    join_tables(map(np.load, shards), output, _unlabelled_lines())


def _unlabelled_lines() -> int:
    from rsl_fairseq.text.indexed import count_lines

    return count_lines(split_prefix(layout.UNLABELLED))
