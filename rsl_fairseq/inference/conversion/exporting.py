"""Writing a model for onnxruntime, CTranslate2 or stock fairseq, and comparing the outputs."""

import shutil
import tempfile
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.conversion.engines import (
    Engine,
    Lines,
    ctranslate2_engine,
    generator_engine,
)
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.loading import load_model, load_task
from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.inference.model_folder import MODEL, DecodingSettings
from rsl_fairseq.storage import published
from rsl_fairseq.text.parallel import chunks
from rsl_fairseq.text.text_pipeline import TextPipeline

Target = Literal["onnx", "fairseq", "ctranslate2", "ctranslate2-int8"]
LEAST_SAME = 0.99  # in float32
LEAST_CHRF = 80  # in int8, whose rounding changes some words
_NEEDS_EXTRA = "needs the extra `export`. In the checkout: pip install '.[export]'"
_INT8_ADVICE = (
    " On a CPU without VNNI instructions, int8 sums can overflow. Export on the machine that will"
    " serve the model, or with --format ctranslate2."
)


class Agreement(NamedTuple):
    """How well an export's translations agree with those of its model."""

    same: int
    total: int
    chrf: float

    def __str__(self) -> str:
        return (
            f"{self.same:,} of {self.total:,} translations ({self.same / self.total:.1%}) equal the"
            f" model's, and their chrF against them is {self.chrf:.1f}."
        )


def export(folder: Path, out: Path, target: Target, lines: Sequence[str]) -> Agreement:
    """Export the model in `folder` to `out`, and return how well the two agree on `lines`.

    If they differ too much, a `UserError` is raised and `out` does not appear.
    """
    settings, text = DecodingSettings.load(folder), TextPipeline(folder)
    if out.exists():
        raise UserError(f"{out} exists. Give --out a new folder.")
    sources = sorted((x for x in map(text.source.encode, lines) if 1 < len(x) <= 250), key=len)
    if not sources:
        raise UserError("The text to check the export on has no sentence.")
    task = load_task(folder)
    model = _exportable(folder, settings, task, target)
    with published(out) as draft:
        draft.mkdir()
        text.copy_to(draft)
        options = settings.options if target == "onnx" else {}  # The others' callers set them.
        if target == "onnx":
            engine = _write_onnx(model, draft, settings, text)
        elif target == "fairseq":
            write_stock(model, draft / MODEL, text.settings.source, text.settings.target)
            engine = generator_engine(*_reopened(draft), settings.beam, settings.length_penalty)
        else:
            write_ctranslate2(model, draft, "int8" if target.endswith("int8") else "float32")
            engine = ctranslate2_engine(model, draft, settings.beam, settings.length_penalty)
        ours = generator_engine(model, task, settings.beam, settings.length_penalty, **options)
        wanted, exported = Lines(), Lines()
        for length, group in groupby(sources, len):  # An engine has one limit for a batch.
            limit = int(settings.max_length_ratio * length + settings.extra_length)
            for batch in chunks(group, 32):
                wanted += ours(batch, limit)
                exported += engine(batch, limit)
        found = _checked(wanted, exported, text, target.endswith("int8"))
        settings.save(draft)
    return found


def _checked(wanted: Lines, exported: Lines, text: TextPipeline, int8: bool) -> Agreement:
    scorer = Scorer([[text.target.decode(line)] for line in wanted], text.settings.target)
    chrf = scorer.score([text.target.decode(line) for line in exported]).chrf
    same = sum(ours == theirs for ours, theirs in zip(wanted, exported, strict=True))
    found = Agreement(same, len(wanted), chrf)
    if found.same < LEAST_SAME * found.total and not (int8 and chrf >= LEAST_CHRF):
        raise UserError(f"The export is not kept. Only {found}{_INT8_ADVICE * int8}")
    return found


def write_stock(model: Any, path: Path, source: str, target: str) -> None:
    """Write our Transformer as a checkpoint of fairseq's own, for that pair of languages."""
    from rsl_fairseq.inference.conversion.stock import save_checkpoint, to_stock

    twin, args = to_stock(model)
    vars(args).update(task="translation", source_lang=source, target_lang=target, data=".")
    save_checkpoint(path, twin.state_dict(), args)


def write_ctranslate2(model: Any, folder: Path, quantization: str) -> None:
    """Write our Transformer to `folder` as a CTranslate2 model.

    The way leads through a stock checkpoint, since its converter takes no other.
    """
    try:
        from ctranslate2.converters import FairseqConverter
    except ImportError:
        raise UserError(f"CTranslate2 {_NEEDS_EXTRA}") from None
    with tempfile.TemporaryDirectory(dir=folder) as name:
        write_stock(model, Path(name, MODEL), "x", "y")
        model.encoder.dictionary.save(f"{name}/dict.x.txt")
        model.decoder.dictionary.save(f"{name}/dict.y.txt")
        FairseqConverter(f"{name}/{MODEL}", name).convert(f"{name}/out", quantization=quantization)
        for file in Path(name, "out").iterdir():
            shutil.move(file, folder)


def _write_onnx(model: Any, folder: Path, settings: DecodingSettings, text: TextPipeline) -> Engine:
    try:
        from rsl_fairseq.inference.conversion.onnx.search import OnnxSearch
        from rsl_fairseq.inference.conversion.onnx.writing import write_graphs, write_program
    except ImportError:
        raise UserError(f"ONNX {_NEEDS_EXTRA}") from None
    write_graphs(model, folder, settings.options.get("temperature", 1))
    write_program(folder, text.settings)
    search = OnnxSearch(folder, settings).search
    return lambda sources, longest, shortest=1: search(sources, [longest] * len(sources))


def _exportable(folder: Path, settings: DecodingSettings, task: Any, target: Target) -> Any:
    from rsl_fairseq.models.dynamicconv import DynamicConvModel
    from rsl_fairseq.models.hybrid_rnmt import HybridRNMT
    from rsl_fairseq.models.transformer import Transformer

    model, *others = (load_model(folder / x, task, Hardware()) for x in settings.checkpoints)
    if others or not isinstance(model, Transformer | DynamicConvModel | HybridRNMT):
        kind = "an ensemble" if others else f"a {type(model).__name__}"
        raise UserError(
            f"{folder} is {kind}, which cannot be exported. Each RUN/METHOD/round_N/MODEL is a"
            " model folder: give a Transformer, a DynamicConv or a hybrid."
        )
    if target == "onnx" and settings.options.get("no_repeat_ngram_size"):
        raise UserError(
            f"{folder} decodes with --no-repeat-ngram-size, which an ONNX export cannot do. To"
            " export it without that, remove it from the options in its decoding.json."
        )
    if target != "onnx" and not (isinstance(model, Transformer) and model.direction == "l2r"):
        kind = f"a {type(model).__name__}" if model.direction == "l2r" else "right-to-left"
        raise UserError(
            f"{folder} is {kind}, and --format {target} has only a left-to-right Transformer. Use"
            " --format onnx."
        )
    return model


def _reopened(folder: Path) -> tuple[Any, Any]:
    """As fairseq's commands open it."""
    from fairseq import checkpoint_utils

    overrides = {"data": str(folder)}
    models, _, task = checkpoint_utils.load_model_ensemble_and_task(
        [str(folder / MODEL)], overrides
    )
    return models[0].eval(), task
