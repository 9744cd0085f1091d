"""The tools that score the teachers' translations, and select pseudo-labels from them."""

from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.experiment.commands.options import Number, Text
from rsl_fairseq.experiment.commands.teaching import split_prefix
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.shards import read_sources
from rsl_fairseq.storage import read_json, write_json
from rsl_fairseq.text.parallel import chunks
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings

app = typer.Typer()
NBest = Annotated[list[str], typer.Option("--n-best", metavar="TEACHER:RANKS:PATH")]
Outside = Annotated[list[str], typer.Option(metavar="TEACHER", default_factory=list)]
Scores = Annotated[list[str], typer.Option(metavar="SCORER:PATH", default_factory=list)]


@app.command()
def score(
    scorer: str,
    sources: Path,
    output: Path,
    nbest: NBest,
    outside: Outside,
    device: Text,
    precision: Text,
    batch_tokens: Number,
    fault: Path | None = None,
    filtered: bool = False,
    reverse: bool = False,
) -> None:
    """Score each candidate in a shard. SCORER is a scorer's name or, with --fault, a checkpoint."""
    from rsl_fairseq.labels.candidates import parse_nbest
    from rsl_fairseq.labels.scorers import SCORERS
    from rsl_fairseq.labels.scorers.log_probability import LogProbability
    from rsl_fairseq.labels.scoring import score_shard

    text, hardware = TextSettings.load(layout.DATA), Hardware(device, precision, batch_tokens)
    languages, checkpoint = (text.source, text.target), Path(scorer)
    if not fault:
        chosen = SCORERS[scorer](languages, hardware)
    elif fault.stat().st_size:
        chosen = None
    else:
        chosen = LogProbability(languages, hardware, checkpoint, checkpoint.parent, reverse)
    score_shard(chosen, read_sources(sources), parse_nbest(nbest, outside), filtered, output)


@app.command()
def peer_scores(output: Path, tables: list[Path], columns: Text) -> None:
    """Write a student's m(y) from each peer's TABLES, shard by shard, given its column in each."""
    from rsl_fairseq.labels.scoring import join_peer_scores

    places = list(map(int, columns.split(",")))
    join_peer_scores(chunks(tables, len(places)), places, output, _unlabelled_lines())


@app.command()
def judge_labels(
    output: Path,
    weights: Path,
    selector: Text,
    nbest: NBest,
    outside: Outside,
    scores: Scores,
    metric: Text,
    bleu_tokenizer: str | None = None,
    filtered: bool = False,
) -> None:
    """Score on dev a selector's labels and each teacher's, and write the selector's weights."""
    from rsl_fairseq.inference.metrics import Scorer
    from rsl_fairseq.labels.candidates import parse_nbest, read_pools
    from rsl_fairseq.labels.judging import judge_selector

    files = parse_nbest(nbest, outside)
    pools = list(read_pools(files, filtered, _score_files(scores)))
    references = [row[1:] for row in read_set("dev")]
    scorer = Scorer(references, TextSettings.load(layout.DATA).target, bleu_tokenizer)
    dev_scores, fitted = judge_selector(selector, files, pools, scorer, metric)
    write_json(output, dev_scores)
    write_json(weights, {"weights": fitted})


@app.command()
def select(
    output: Path,
    selector: Text,
    nbest: NBest,
    outside: Outside,
    scores: Scores,
    weights: Path | None = None,
    filtered: bool = False,
) -> None:
    """Write the logit of drawing each candidate of a shard as its source's pseudo-label."""
    from rsl_fairseq.labels.candidates import parse_nbest
    from rsl_fairseq.labels.selecting import select_shard
    from rsl_fairseq.labels.selectors import SELECTORS

    chosen = SELECTORS[selector](read_json(weights)["weights"] if weights else {})
    files = parse_nbest(nbest, outside)
    select_shard(chosen, files, filtered, _score_files(scores), output)


@app.command()
def join_logits(output: Path, shards: list[Path]) -> None:
    """Join the shards' logits into the file that `--teacher-logits` reads."""
    from rsl_fairseq.labels import selecting

    selecting.join_logits(shards, output, _unlabelled_lines())


@app.command()
def best_labels(output: Path, columns: list[Path], logits: Path | None = None) -> None:
    """Write each source's likeliest pseudo-label among the binarized COLUMNS as one such file."""
    from rsl_fairseq.labels.pseudo_corpus import write_best_labels

    write_best_labels(
        columns, logits, output, len(TextPipeline(layout.DATA).target.dictionary.symbols)
    )


def _score_files(values: list[str]) -> dict[str, Path]:
    return {name: Path(path) for name, path in (value.split(":", 1) for value in values)}


def _unlabelled_lines() -> int:
    from rsl_fairseq.text.indexed import count_lines

    return count_lines(split_prefix(layout.UNLABELLED))
