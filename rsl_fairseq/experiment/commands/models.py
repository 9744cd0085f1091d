"""The tools that make a model ready, and translate with it."""

import json
from array import array
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.commands.options import Number, Real, Sets, Text
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.inference.checkpoints import average_checkpoints, finish_training, prepare_resume
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.storage import copy_file, write_json, write_lines
from rsl_fairseq.text.text_pipeline import TextPipeline, TextSettings

app = typer.Typer()


@app.command()
def resume(folder: Path) -> None:
    """Fall back to the newest whole checkpoint, and print its number of updates."""
    print(prepare_resume(folder))


@app.command()
def average(output: Path, folders: list[Path], last: Number) -> None:
    """Average the last checkpoints of a training, and prune the rest."""
    finish_training(folders, last, output)


@app.command()
def last_checkpoint(output: Path, folder: Path) -> None:
    """Write a training's last checkpoint, without its optimizer."""
    average_checkpoints(folder, 1, output)


@app.command("import")
def import_checkpoint(checkpoint: Path, folder: Path, foreign: bool = False) -> None:
    """Take a model folder's weights or a foreign checkpoint, and note the flags that rebuild it."""
    if foreign:
        from rsl_fairseq.inference.conversion.importing import import_model

        flags = import_model(checkpoint, layout.DATA, folder / layout.MODEL)
    else:
        from rsl_fairseq.inference.loading import architecture_flags

        flags = architecture_flags(checkpoint)
        copy_file(checkpoint, folder / layout.MODEL)
    write_lines(folder / layout.ARCHITECTURE, [" ".join(flags)])


@app.command()
def transfer(parent: Path, folder: Path, dictionaries: list[Path]) -> None:
    """Give the model in PARENT these two dictionaries, and note the flags that rebuild it."""
    from rsl_fairseq.inference.conversion import transfer
    from rsl_fairseq.inference.loading import architecture_flags

    transfer.transfer(parent, dictionaries, folder / layout.MODEL)
    write_lines(folder / layout.ARCHITECTURE, [" ".join(architecture_flags(folder / layout.MODEL))])


@app.command()
def adopt_text(folder: Path) -> None:
    """Make a model folder's text pipeline the run's."""
    TextPipeline(folder).copy_to(layout.DATA)


@app.command()
def length_ratios() -> None:
    """Write the length ratio that the bitext needs, in each direction."""
    from rsl_fairseq.inference.calibration import needed_length_ratio
    from rsl_fairseq.labels.teachers.model import EXTRA_LENGTH
    from rsl_fairseq.text.indexed import read_indexed

    text = TextSettings.load(layout.DATA)
    pair = text.source, text.target
    prefixes = (layout.split_prefix("train", pair, language) for language in pair)
    sizes = [array("i", map(len, read_indexed(prefix))) for prefix in prefixes]
    for path, (source, target) in zip(layout.LENGTH_RATIOS, (sizes, sizes[::-1]), strict=True):
        write_lines(path, [str(needed_length_ratio(source, target, EXTRA_LENGTH))])


@app.command()
def calibrate(
    folder: Path,
    checkpoints: list[str],
    beam: Number,
    max_length_ratio: Real,
    extra_length: Number,
    metric: Text,
    device: Text,
    precision: Text,
    batch_tokens: Number,
    length_penalty: float | None = None,
    min_length: bool = False,
    bleu_tokenizer: str | None = None,
    reverse: bool = False,
    options: str = "{}",
) -> None:
    """Make FOLDER a model folder and score it on dev.

    It chooses a length penalty unless one is given, and with --min-length a minimum length.
    """
    from rsl_fairseq.inference import calibration
    from rsl_fairseq.inference.health import dev_loss, fault
    from rsl_fairseq.inference.metrics import Scorer
    from rsl_fairseq.inference.text_search import TextSearch

    (text := TextPipeline(layout.DATA, reverse)).copy_to(folder)
    rows = [row[1::-1] if reverse else row for row in read_set("dev")]
    sources, references = [row[0] for row in rows], [row[1] for row in rows]
    penalty = 1.0 if length_penalty is None else length_penalty
    settings = DecodingSettings(
        beam, penalty, max_length_ratio, extra_length, checkpoints, json.loads(options)
    )
    search = TextSearch(folder, settings, Hardware(device, precision, batch_tokens))
    scorer = Scorer([row[1:] for row in rows], text.settings.target, bleu_tokenizer)

    def translate(ratio: float) -> calibration.Calibrated:
        search.settings, chosen = settings.with_min_length(ratio), length_penalty
        found = search.ranked(sources)
        if chosen is None:
            chosen = calibration.choose_penalty(found, scorer, metric)
        return calibration.Calibrated(ratio, chosen, calibration.best_texts(found, chosen))

    if min_length:
        sides = map(text.source.encode, sources), map(text.target.encode, references)
        usual = min(calibration.usual_length_ratio(*sides), max_length_ratio)
        best = calibration.choose_min_length(translate, references, usual, scorer, metric)
        write_lines(folder / layout.MIN_LENGTH_RATIO, [str(best.min_length_ratio)])
    else:
        best = translate(0.0)
    symbols = len(text.target.dictionary.symbols)
    found = fault(dev_loss(search, rows), symbols, best.translations, references)
    write_lines(layout.translation_file(folder, "dev"), best.translations)
    write_lines(folder / layout.LENGTH_PENALTY, [str(best.length_penalty)])
    write_lines(folder / layout.FAULT, filter(None, [found]))
    write_json(folder / layout.DEV_SCORE, scorer.score(best.translations)._asdict())
    settings = settings.with_min_length(best.min_length_ratio)
    replace(settings, length_penalty=best.length_penalty).save(folder)


@app.command()
def best_member(
    output: Path, folders: list[Path], file: Annotated[list[str], typer.Option()], metric: Text
) -> None:
    """Copy the calibrated settings of an ensemble's member that is best on dev into OUTPUT."""
    from rsl_fairseq.experiment.planning.dev_scores import dev_rank

    best = max(folders, key=lambda folder: dev_rank(folder, metric))
    for name in file:
        copy_file(best / name, output / name)


@app.command()
def usable_models(folders: list[Path]) -> None:
    """Print the checkpoints of those models that are fit to teach, with colons between them."""
    if not (usable := _usable_checkpoints(folders)):
        raise UserError(f"Each of {', '.join(map(str, folders))} has diverged or collapsed.")
    print(usable)


@app.command()
def peers_flag(folders: list[Path]) -> None:
    """Print the flag that gives Eq. 4 the peers that are fit to teach, or else leaves it out."""
    usable = _usable_checkpoints(folders)
    print(f"--peers={usable}" if usable else "--own-outputs=drop")


def _usable_checkpoints(folders: list[Path]) -> str:
    return ":".join(str(x / layout.MODEL) for x in folders if not (x / layout.FAULT).stat().st_size)


@app.command()
def translate_sets(
    folders: list[Path],
    sets: Sets,
    device: Text,
    precision: Text,
    batch_tokens: Number,
    reverse: bool = False,
) -> None:
    """Translate test sets with calibrated models, or with --reverse their first references."""
    from rsl_fairseq.inference.text_search import TextSearch

    hardware = Hardware(device, precision, batch_tokens)
    for folder in folders:
        search = TextSearch(folder, DecodingSettings.load(folder), hardware)
        for name in sets:
            translations = search.translate([row[1 if reverse else 0] for row in read_set(name)])
            write_lines(layout.translation_file(folder, name), translations)
