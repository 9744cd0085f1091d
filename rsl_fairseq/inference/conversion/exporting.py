"""Writing a model for onnxruntime, CTranslate2 or stock fairseq, and comparing the outputs."""

import shutil
import subprocess
import sys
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
from rsl_fairseq.inference.metrics import Scorer
from rsl_fairseq.inference.model_folder import MODEL, DecodingSettings
from rsl_fairseq.inference.text_search import TextSearch
from rsl_fairseq.inference.translator import glossary_pairs
from rsl_fairseq.privacy import as_private_as
from rsl_fairseq.storage import published, write_json
from rsl_fairseq.text.parallel import chunks
from rsl_fairseq.text.text_pipeline import TextPipeline

Target = Literal["onnx", "fairseq", "ctranslate2", "ctranslate2-int8"]
MIN_SAME = 0.99  # in float32
MIN_CHRF = 80  # in int8, whose rounding changes some words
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


def export(
    folder: Path,
    out: Path,
    target: Target,
    lines: Sequence[str],
    glossary: Path | None = None,
) -> Agreement:
    """Export the model in `folder` to `out`, and return how well the two agree on `lines`.

    If they differ too much, a `UserError` is raised and `out` does not appear.
    """
    settings, text = DecodingSettings.load(folder), TextPipeline(folder)
    if out.exists():
        raise UserError(f"{out} exists. Give --out a new folder.")
    if glossary and target != "onnx":
        raise UserError(
            f"--format {target} holds no text handling, so --glossary needs --format onnx."
        )
    terms, lines = glossary_pairs(glossary, folder), [line for line in lines if line.strip()]
    sources = sorted((x for x in map(text.source.encode, lines) if 1 < len(x) <= 250), key=len)
    if not (lines if target == "onnx" else sources):
        raise UserError("The text to check the export on has no sentence.")
    search = TextSearch(folder, settings, Hardware(), terms)
    model, task = _exportable(folder, search, target), search.task
    with as_private_as([folder, *filter(None, [glossary])], out.parent), published(out) as draft:
        draft.mkdir()
        text.copy_to(draft)
        settings.save(draft)
        if target == "onnx":
            _write_onnx(model, draft, settings, text, terms)
            wanted, exported = search.translate(lines), _run_program(draft, lines)
            same = sum(ours == theirs for ours, theirs in zip(wanted, exported, strict=True))
            return _checked(same, wanted, exported, text, target)
        if target == "fairseq":
            write_stock(model, draft / MODEL, text.settings.source, text.settings.target)
            engine = generator_engine(*_reopened(draft), settings.beam, settings.length_penalty)
        else:
            write_ctranslate2(model, draft, "int8" if target.endswith("int8") else "float32")
            engine = ctranslate2_engine(model, draft, settings.beam, settings.length_penalty)
        ours = generator_engine(
            model, task, settings.beam, settings.length_penalty, allow_loops=True
        )
        wanted_ids, exported_ids = (_searched(each, sources, settings) for each in (ours, engine))
        same = sum(ours == theirs for ours, theirs in zip(wanted_ids, exported_ids, strict=True))
        wanted, exported = ([*map(text.target.decode, x)] for x in (wanted_ids, exported_ids))
        return _checked(same, wanted, exported, text, target)


def _searched(engine: Engine, sources: Lines, settings: DecodingSettings) -> Lines:
    """Translate sources that are sorted by length. An engine has one length limit for a batch."""
    found = Lines()
    for length, group in groupby(sources, len):
        limit = int(settings.max_length_ratio * length + settings.extra_length)
        for batch in chunks(group, 32):
            found += engine(batch, limit)
    return found


def _run_program(folder: Path, lines: Sequence[str]) -> list[str]:
    """Translate with an ONNX export's own program, so that the check covers all of its files."""
    command = [sys.executable, "-B", str(folder / "translate.py")]
    text = "".join(f"{line}\n" for line in lines).encode()
    result = subprocess.run(command, input=text, capture_output=True, check=False)
    if result.returncode:
        raise UserError(f"The export is not kept. Its program failed: {result.stderr.decode()}")
    return result.stdout.decode().split("\n")[:-1]


def _checked(
    same: int, wanted: list[str], exported: list[str], text: TextPipeline, target: Target
) -> Agreement:
    chrf = Scorer([[line] for line in wanted], text.settings.target).score(exported).chrf
    found, int8 = Agreement(same, len(wanted), chrf), target.endswith("int8")
    if found.same < MIN_SAME * found.total and not (int8 and chrf >= MIN_CHRF):
        raise UserError(f"The export is not kept. Only {found}{_INT8_ADVICE if int8 else ''}")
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


def _write_onnx(
    model: Any,
    folder: Path,
    settings: DecodingSettings,
    text: TextPipeline,
    terms: Sequence[tuple[str, str]],
) -> None:
    try:
        from rsl_fairseq.inference.conversion.onnx.translator import GLOSSARY
        from rsl_fairseq.inference.conversion.onnx.writing import write_graphs, write_program
    except ImportError:
        raise UserError(f"ONNX {_NEEDS_EXTRA}") from None
    write_graphs(model, folder, settings.options.get("temperature", 1), model.knows_placeholders)
    write_program(folder, text.settings)
    if terms:
        write_json(folder / GLOSSARY, {"terms": terms})


def _exportable(folder: Path, search: TextSearch, target: Target) -> Any:
    from rsl_fairseq.models.dynamicconv import DynamicConvModel
    from rsl_fairseq.models.hybrid_rnmt import HybridRNMT
    from rsl_fairseq.models.transformer import Transformer

    model, *others = search.models
    if others or not isinstance(model, Transformer | DynamicConvModel | HybridRNMT):
        kind = "an ensemble" if others else f"a {type(model).__name__}"
        raise UserError(
            f"{folder} is {kind}, which cannot be exported. Each RUN/METHOD/round_N/MODEL is a"
            " model folder: give a Transformer, a DynamicConv or a hybrid."
        )
    if target == "onnx" and search.settings.options.get("no_repeat_ngram_size"):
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
