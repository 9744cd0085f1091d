"""`rsl tool`: the commands of the steps that open checkpoints."""

from dataclasses import asdict, replace
from pathlib import Path

import typer

from rsl_fairseq.cli.data_tools import Number, Sets, Text
from rsl_fairseq.corpus.lines import read_lines
from rsl_fairseq.inference.checkpoints import average_checkpoints, prepare_resume
from rsl_fairseq.pipeline import layout
from rsl_fairseq.storage import read_json, write_json, write_lines

app = typer.Typer()


@app.command()
def resume(folder: Path) -> None:
    """Fall back to the newest whole checkpoint, and print its number of updates."""
    print(prepare_resume(folder))


@app.command()
def average(folder: Path, output: Path, last: Number) -> None:
    """Average the last checkpoints of a training."""
    average_checkpoints(folder, last, output)


@app.command()
def calibrate(
    model: Path,
    beam: Number,
    extra_length: Number,
    device: Text,
    precision: Text,
    batch_tokens: Number,
    max_length_ratio: float = 2.0,
    length_penalty: float | None = None,
) -> None:
    """Translate dev, with the length penalty that scores best there unless one is given."""
    from rsl_fairseq.evaluation.calibration import best_texts, choose_penalty
    from rsl_fairseq.evaluation.metrics import Scorer
    from rsl_fairseq.inference.loading import Hardware
    from rsl_fairseq.inference.translator import DecodingSettings, Translator

    penalty = 1.0 if length_penalty is None else length_penalty
    settings = DecodingSettings(beam, penalty, max_length_ratio, extra_length)
    hardware = Hardware(device, precision, batch_tokens)
    translator = Translator(model / layout.MODEL, layout.DATA, settings, hardware)
    hypotheses = translator.hypotheses(_read_set("dev", "source"))
    scorer = Scorer(_read_set("dev", "target"), translator.text.settings.target)
    if length_penalty is None:
        penalty = choose_penalty(hypotheses, scorer)
    translations = best_texts(hypotheses, penalty)
    print(f"Length penalty {penalty}: {scorer.score(translations)}")
    write_lines(layout.translation_file(model, "dev"), translations)
    write_lines(model / layout.LENGTH_PENALTY, [str(penalty)])
    write_json(model / layout.DECODING, asdict(replace(settings, length_penalty=penalty)))


@app.command()
def translate_sets(
    models: list[Path], sets: Sets, device: Text, precision: Text, batch_tokens: Number
) -> None:
    """Translate test sets with calibrated models."""
    from rsl_fairseq.inference.loading import Hardware
    from rsl_fairseq.inference.translator import DecodingSettings, Translator

    hardware = Hardware(device, precision, batch_tokens)
    for model in models:
        settings = DecodingSettings(**read_json(model / layout.DECODING))
        translator = Translator(model / layout.MODEL, layout.DATA, settings, hardware)
        for name in sets:
            translations = translator.translate(_read_set(name, "source"))
            write_lines(layout.translation_file(model, name), translations)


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
    from rsl_fairseq.inference.loading import Hardware, load_model
    from rsl_fairseq.inference.peer_scores import save_scores, score_shard

    text = read_json(layout.DATA / "text.json")
    languages = text["source"], text["target"]
    model, _ = load_model(checkpoint, layout.DATA, *languages, Hardware(device, precision))
    peers = [pseudo / name for name in teachers.split(",") if name != scorer]
    sources = layout.unlabelled_prefix(*languages)
    save_scores(output, score_shard(model, sources, peers, shard, batch_tokens))


def _read_set(name: str, side: str) -> list[str]:
    return list(read_lines(layout.evaluation_file(name, side)))
