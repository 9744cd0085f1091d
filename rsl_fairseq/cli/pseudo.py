"""`rsl pseudo`"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.planning.layout import UNLABELLED
from rsl_fairseq.experiment.planning.revisions import REVISIONS
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.privacy import as_private_as
from rsl_fairseq.shell import command, flags

if TYPE_CHECKING:
    from rsl_fairseq.labels.data_bin import Split

app = typer.Typer(
    help="Make pseudo-labels by hand, from a fairseq data-bin and fairseq-generate's output.",
    no_args_is_help=True,
)

Data = Annotated[Path, typer.Argument(help="The fairseq data-bin.", exists=True, file_okay=False)]
Pseudo = Annotated[Path, typer.Argument(help="The folder for --pseudo-data.", file_okay=False)]
Subset = Annotated[str, typer.Option(help="The split of sources that teachers translate.")]
Langs = Annotated[str, typer.Option(help="Such as en-de, if DATA has several pairs of languages.")]
Fp16 = Annotated[bool, typer.Option("--fp16", help="Score in float16, which needs a GPU.")]
MaxTokens = Annotated[int, typer.Option(min=1, help="The tokens in one batch of scoring.")]


@app.command()
def sources(
    data: Data,
    files: Annotated[
        list[Path] | None, typer.Argument(help="Monolingual text, in the bitext's subwords.")
    ] = None,
    subset: Subset = UNLABELLED,
    langs: Langs = "",
    max_length: Annotated[int, typer.Option(min=1, help="Leave out longer lines of FILES.")] = 250,
) -> None:
    """Add a split to DATA for the teachers: the sources of `train`, then the lines of FILES."""
    from rsl_fairseq.labels.pseudo_corpus import describe_counts
    from rsl_fairseq.labels.unlabelled_split import add_sources

    bitext, files = _split(data, "train", langs), files or []
    with as_private_as([data, *files], data):
        counts = describe_counts(add_sources(bitext, subset, files, max_length))
    typer.echo(f"{subset}: {bitext.lines:,} lines of train; of the files {counts}.", err=True)


@app.command()
def join(
    data: Data,
    pseudo: Pseudo,
    teacher: Annotated[str, typer.Argument(help="A name for the model that translated.")],
    outputs: Annotated[list[Path], typer.Argument(help="What each shard has printed.")],
    subset: Subset = UNLABELLED,
    langs: Langs = "",
    max_len_a: Annotated[float, typer.Option(min=0, help="As given to fairseq-generate.")] = 0,
    max_len_b: Annotated[
        int, typer.Option(min=0, help="As given to fairseq-generate, to find cut translations.")
    ] = 200,
    filtered: Annotated[
        bool, typer.Option("--filter/--no-filter", help="Leave out loops and copies of the source.")
    ] = True,
) -> None:
    """Join the shards of one teacher's fairseq-generate into PSEUDO, and check every line."""
    from rsl_fairseq.labels.pseudo_corpus import describe_counts
    from rsl_fairseq.labels.pseudo_folder import join_teacher
    from rsl_fairseq.labels.teachers.model import LengthLimit

    split, limit = _split(data, subset, langs), LengthLimit(max_len_a, max_len_b)
    with as_private_as([data, *outputs], pseudo):
        counts = join_teacher(split, pseudo, teacher, outputs, limit, filtered)
    typer.echo(f"{teacher}: {describe_counts(counts)}.", err=True)


@app.command()
def select(
    data: Data,
    pseudo: Pseudo,
    selector: Annotated[str, typer.Option(help="Such as random or rerank.")] = "consensus",
    teachers: Annotated[str, typer.Option(help="Such as a,b. By default all in PSEUDO.")] = "",
    scorer: Annotated[
        list[str] | None,
        typer.Option(help="For rerank: a checkpoint that scores, or a scorer's name. Repeat it."),
    ] = None,
    reverse_scorer: Annotated[
        list[str] | None, typer.Option(help="For rerank: a checkpoint of a target-to-source model.")
    ] = None,
    dev: Annotated[
        Path | None,
        typer.Option(help="For rerank: a folder like PSEUDO, of a split that has references."),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="The processes that select; by default all cores.")
    ] = None,
    cpu: options.Cpu = False,
    fp16: Fp16 = False,
    max_tokens: MaxTokens = Hardware.batch_tokens,
) -> None:
    """Choose among the teachers' translations, and print the flags that train on that choice."""
    from rsl_fairseq.labels.pseudo_folder import PseudoFolder

    forward, backward = scorer or [], reverse_scorer or []
    _check_selector(selector, bool(forward or backward), bool(dev))
    if not (forward or backward) and (fp16 or max_tokens != Hardware.batch_tokens):
        raise UserError("--fp16 and --max-tokens need a --scorer.")
    folder = PseudoFolder(data, pseudo, list(filter(None, teachers.split(","))), REVISIONS)
    scorers = {}
    if forward or backward:
        scorers = folder.open_scorers(forward, backward, _hardware(cpu, fp16, max_tokens))
    inputs, weights = [data, pseudo, *map(Path, forward + backward)], {}
    if dev:
        inputs.append(dev)
        with as_private_as(inputs, dev):
            weights = PseudoFolder(data, dev, folder.teachers, REVISIONS).fit(selector, scorers)
    with as_private_as(inputs, pseudo):
        workers = workers or len(os.sched_getaffinity(0))
        logits = folder.write_logits(selector, weights, scorers, workers)
    labels = flags(pseudo_data=pseudo, pseudo_subset=folder.split.name)
    print(command(*labels, *flags(teachers=",".join(folder.columns), teacher_logits=logits)))


@app.command()
def score(
    data: Data,
    pseudo: Pseudo,
    student: Annotated[str, typer.Argument(help="The teacher whose translations are scored.")],
    peers: Annotated[list[Path], typer.Argument(help="The checkpoints of the other models.")],
    cpu: options.Cpu = False,
    fp16: Fp16 = False,
    max_tokens: MaxTokens = Hardware.batch_tokens,
) -> None:
    """Score a student's own translations by its peers, and print the flags that train by Eq. 4."""
    from rsl_fairseq.labels.pseudo_folder import PseudoFolder

    folder, hardware = (
        PseudoFolder(data, pseudo, [student], REVISIONS),
        _hardware(cpu, fp16, max_tokens),
    )
    with as_private_as([data, pseudo, *peers], pseudo):
        scores = folder.write_peer_scores(folder.open_scorers(peers, [], hardware))
    loss = flags(student=student, own_outputs="reverse_kl", reverse_kl_form="robust")
    print(command(*loss, *flags(peer_scores=scores)))


def _split(data: Path, name: str, langs: str) -> "Split":
    from rsl_fairseq.labels.data_bin import Split

    return Split(data, name, options.language_pair(langs) if langs else None)


def _check_selector(name: str, scorers: bool, dev: bool) -> None:
    from rsl_fairseq.labels.selectors import SELECTORS

    if name not in SELECTORS:
        raise UserError(f"--selector {name} is none of {', '.join(SELECTORS)}.")
    kind = SELECTORS[name]
    for flag, given, needed in (
        ("--scorer", scorers, kind.uses_scores),
        ("--dev", dev, kind.is_fitted),
    ):
        if given != needed:
            raise UserError(f"--selector {name} {'needs' if needed else 'has no use for'} {flag}.")


def _hardware(cpu: bool, fp16: bool, max_tokens: int) -> Hardware:
    if (device := Hardware.best(cpu).device) == "cpu" and fp16:
        raise UserError("--fp16 needs a GPU, and none is in use. `rsl doctor` tells the cause.")
    return Hardware(device, "fp16" if fp16 else "fp32", max_tokens)
