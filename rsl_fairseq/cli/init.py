"""`rsl init`"""

import glob
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.errors import UserError

Files = list[Path] | None
MOST_BYTES_TO_TIME = 10**8  # An estimate cleans all the text, and more would take minutes.


def init(
    files: Annotated[
        Files, typer.Argument(help="The training pairs: a file for each side, or one with both.")
    ] = None,
    langs: options.Langs = "",
    out: Annotated[Path, typer.Option(help="The config to write.")] = Path("experiment.yaml"),
    dev: Annotated[
        Files,
        typer.Option(
            help="The dev set; repeat it for each side's file. By default split off the bitext."
        ),
    ] = None,
    test: Annotated[Files, typer.Option(help="The test set, given as --dev is.")] = None,
    test_source: Annotated[
        Path | None, typer.Option(help="Sources without references, to be translated at the end.")
    ] = None,
    mono_source: Annotated[
        Files, typer.Option(help="Untranslated text in the source language; may be repeated.")
    ] = None,
    mono_target: Annotated[
        Files, typer.Option(help="Text in the target language, for back-translation.")
    ] = None,
    related: Annotated[
        list[str] | None,
        typer.Option(help="A corpus of another pair, as es-nah=a.es,a.nah; may be repeated."),
    ] = None,
    recipe: Annotated[
        str, typer.Option(help="Start from this shipped recipe, or YAML file. `list` names them.")
    ] = "",
    start: Annotated[
        Path | None,
        typer.Option(
            "--from",
            help="Start from this model folder, such as RUN/best. With other --langs it is a"
            " parent. RUN/reverse alone gives the run for the opposite direction.",
        ),
    ] = None,
    updates: Annotated[
        int | None, typer.Option(min=10, help="The number of updates of each training.")
    ] = None,
    hours: Annotated[
        float | None, typer.Option(help="Write the best config that runs in about this wall time.")
    ] = None,
    machine: options.MachineFile = None,
    format: options.FileFormat = None,
    columns: options.Columns = "",
    header: options.Header = False,
    delimiter: options.Delimiter = None,
    sheet: options.Sheet = None,
    members: options.Members = "",
    encoding: options.Encoding = "utf-8",
    tokenized: options.Tokenized = None,
    segmented: options.Segmented = None,
) -> None:
    """Write a commented config for your files, with sizes that suit them."""
    from rsl_fairseq.cli.drafting import config_draft, recipes

    if recipe == "list":
        print(*recipes.names(), sep="\n")
        return
    if out.exists():
        raise UserError(f"{out} exists. Give --out a new file.")
    if start and recipe:
        raise UserError("Give either --from or --recipe.")
    if not (files or recipe or start):
        raise UserError("Give the bitext's files and --langs, or a --recipe.")
    if not files and any((langs, dev, test, test_source, mono_source, mono_target, related)):
        raise UserError("Give the bitext's files too. Without them, no other data is taken.")
    if hours is not None and not 0 < hours < math.inf:
        raise UserError("--hours must be above 0.")
    if hours and (updates or recipe or start):
        raise UserError(
            "--hours sizes a config itself, so it takes no --updates, --recipe or --from."
        )
    settings = recipes.read(recipe, out) if recipe else {}
    with _nothing_left_on_failure(out):
        if files:
            source, target = _languages(langs, start)
            reading = options.reading_keys(
                columns,
                members,
                format=format,
                header=header,
                delimiter=delimiter,
                sheet=sheet,
                encoding=encoding,
                tokenized=tokenized,
                segmented=segmented,
            )
            given = {"train": files, "dev": dev, "test": test}
            pairs = {x: options.pair_entry(y) | reading for x, y in given.items() if y}
            mono = {"mono_source": mono_source or [], "mono_target": mono_target or []}
            others = [_related_entry(each) for each in related or ()]
            settings = config_draft.for_files(
                settings, (source, target), pairs, mono, out, test_source, start, others
            )
        elif start:
            settings = config_draft.for_opposite_direction(start, out)
        if updates:
            settings = config_draft.with_updates(settings, updates)
        config_draft.write_config(settings, out)
        notes = _timed(settings, out, hours, machine) if files or start else []
    from rsl_fairseq.shell import command

    for note in notes:
        print(note)
    print(f"Wrote {out}. Read it, then:\n  {command('rsl', 'check', out)}")
    print(f"  {command('rsl', 'run', out, '--out', Path('runs', out.stem))}")


@contextmanager
def _nothing_left_on_failure(out: Path) -> Iterator[None]:
    """If the block fails, remove `out`, and the dev and test files and folders made for it."""

    def split_files() -> set[Path]:
        names = (f"{glob.escape(out.stem)}.{name}.*.txt" for name in ("dev", "test"))
        return {path for name in names for path in out.parent.glob(name)}

    before = split_files()
    new_folders = [folder for folder in out.parents if not folder.exists()]
    try:
        yield
    except BaseException:
        for path in {out, *split_files() - before}:
            path.unlink(missing_ok=True)
        for folder in new_folders:
            with suppress(OSError):  # It was not made, or something else has been put in it.
                folder.rmdir()
        raise


def _timed(
    settings: dict[str, Any], out: Path, hours: float | None, file: Path | None
) -> list[str]:
    """Fit the written config to `hours`, if given. Return what to tell the user of its cost."""
    from rsl_fairseq.cli.drafting import budget, config_draft

    machine, lost = options.machine_of(file), list[str]()
    if not hours and budget.text_size(settings) > MOST_BYTES_TO_TIME:
        return ["`rsl check` estimates how long the run will take."]
    try:
        estimator = budget.Estimator(settings, machine, hours or 0)
    except UserError as error:
        if hours:
            raise
        return [f"A run of this config would stop: {error}"]  # The cure may be a key in it.
    if not estimator.can_time:
        if hours:
            raise UserError(f"--hours must time the GPUs of {file}, so run this where they are.")
        return []
    if hours:
        settings, lost = budget.fitted(settings, estimator, hours)
        config_draft.write_config(settings, out)
    losses = [f"To fit that, it gives up {'; '.join(lost)}."] if lost else []
    return [budget.describe_cost(settings, estimator), *losses]


def _related_entry(text: str) -> dict[str, object]:
    languages, _, files = text.partition("=")
    if not files:
        raise UserError(f"--related must be like es-nah=a.es,a.nah or es-nah=a.tsv, not {text}.")
    paths = [Path(name).expanduser().resolve() for name in files.split(",")]
    if absent := [path for path in paths if not path.is_file()]:
        raise UserError(f"{absent[0]} does not exist.")
    sides = {"file": paths[0]} if len(paths) == 1 else {"source": paths[0], "target": paths[1:]}
    return {"languages": options.language_pair(languages, "--related"), **sides}


def _languages(langs: str, start: Path | None) -> tuple[str, str]:
    if langs or not start:
        return options.language_pair(langs)
    from rsl_fairseq.inference.model_folder import DecodingSettings
    from rsl_fairseq.text.text_pipeline import TextSettings

    DecodingSettings.load(start)  # It refuses any other folder.
    text = TextSettings.load(start)
    return text.source, text.target
