"""The tools that make a model ready, and translate with it."""

from dataclasses import replace
from pathlib import Path

import typer

from rsl_fairseq.experiment.commands.options import Number, Real, Sets, Text
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.sets import read_set
from rsl_fairseq.inference.checkpoints import finish_training, prepare_resume
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.storage import write_json, write_lines
from rsl_fairseq.text.text_pipeline import TextPipeline

app = typer.Typer()


@app.command()
def resume(folder: Path) -> None:
    """Fall back to the newest whole checkpoint, and print its number of updates."""
    print(prepare_resume(folder))


@app.command()
def average(output: Path, folders: list[Path], last: Number) -> None:
    """Average the last checkpoints of a training, and prune the rest."""
    finish_training(folders, last, output)


@app.command("import")
def import_checkpoint(checkpoint: Path, folder: Path) -> None:
    """Turn a stock fairseq Transformer into one of ours."""
    from rsl_fairseq.inference.conversion.importing import import_transformer

    flags = import_transformer(checkpoint, layout.DATA, folder / layout.MODEL)
    write_lines(folder / layout.ARCHITECTURE, [" ".join(flags)])


@app.command()
def calibrate(
    folder: Path,
    checkpoints: list[str],
    beam: Number,
    max_length_ratio: Real,
    extra_length: Number,
    device: Text,
    precision: Text,
    batch_tokens: Number,
    length_penalty: float | None = None,
    reverse: bool = False,
) -> None:
    """Make FOLDER a model folder, with the length penalty that is best on dev unless given."""
    from rsl_fairseq.inference.calibration import best_texts, choose_penalty
    from rsl_fairseq.inference.metrics import Scorer
    from rsl_fairseq.inference.text_search import TextSearch

    (text := TextPipeline(layout.DATA, reverse)).copy_to(folder)
    rows = [row[1::-1] if reverse else row for row in read_set("dev")]
    penalty = 1.0 if length_penalty is None else length_penalty
    settings = DecodingSettings(beam, penalty, max_length_ratio, extra_length, checkpoints)
    search = TextSearch(folder, settings, Hardware(device, precision, batch_tokens))
    hypotheses = search.ranked([row[0] for row in rows])
    scorer = Scorer([row[1:] for row in rows], text.settings.target)
    if length_penalty is None:
        penalty = choose_penalty(hypotheses, scorer)
    translations = best_texts(hypotheses, penalty)
    write_lines(layout.translation_file(folder, "dev"), translations)
    write_lines(folder / layout.LENGTH_PENALTY, [str(penalty)])
    write_json(folder / layout.DEV_SCORE, scorer.score(translations)._asdict())
    replace(settings, length_penalty=penalty).save(folder)


@app.command()
def translate_sets(
    folders: list[Path], sets: Sets, device: Text, precision: Text, batch_tokens: Number
) -> None:
    """Translate test sets with calibrated models."""
    from rsl_fairseq.inference.text_search import TextSearch

    hardware = Hardware(device, precision, batch_tokens)
    for folder in folders:
        search = TextSearch(folder, DecodingSettings.load(folder), hardware)
        for name in sets:
            translations = search.translate([row[0] for row in read_set(name)])
            write_lines(layout.translation_file(folder, name), translations)
