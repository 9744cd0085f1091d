"""The files of an ONNX export: the graphs, and a program that needs neither torch nor fairseq."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from rsl_fairseq.inference.conversion.onnx.decoder import decoder_graph
from rsl_fairseq.inference.conversion.onnx.encoder import encoder_graph
from rsl_fairseq.inference.conversion.onnx.search import DECODER, ENCODER, FORMAT, GRAPHS
from rsl_fairseq.shell import USER_DIR
from rsl_fairseq.storage import write_json, write_lines
from rsl_fairseq.text.text_pipeline import TextSettings

_PACKAGE = "rsl_onnx"
# All that `translator` imports, so that an export splits text exactly as its model does.
_MODULES = (
    *("errors", "storage", "inference/model_folder"),
    *(f"inference/conversion/onnx/{name}" for name in ("search", "translator")),
    *(f"text/{name}" for name in ("batches", "dictionary", "lengths", "loops", "segmented")),
    *(f"text/{name}" for name in ("placeholders", "sentences", "subwords", "text_pipeline")),
    *(f"text/language/{name}" for name in ("codes", "forms", "lossless", "tokenizers")),
    *(f"text/real_text/{file.stem}" for file in sorted(USER_DIR.glob("text/real_text/[a-z]*.py"))),
)
_TRANSLATOR = f"{_PACKAGE}.inference.conversion.onnx.translator"
_PROGRAM = f'''"""Usage: python translate.py [--help] < sources > translations"""

from importlib.metadata import version
from pathlib import Path

from {_TRANSLATOR} import Translator, main

__all__ = ["Translator"]

if __name__ == "__main__":
    main(Path(__file__).parent)'''
# Their data decide how a line is taken apart, so an export asks for the versions that made it.
_PINNED = ("regex", "sentencex", "unicode-rbnf")
_NEEDS = {
    "sentencepiece": "sentencepiece",
    "bpe": "subword-nmt",
    "moses": "sacremoses",
    "jieba": "jieba",
}


def write_graphs(
    model: Any, folder: Path, temperature: float = 1.0, placeholders: bool = False
) -> None:
    """Write the encoder and the decoder's step, and what a search must know of them."""
    encoder_graph(model).save(folder / ENCODER)
    decoder_graph(model, temperature).save(folder / DECODER)
    content = {
        "direction": model.direction,
        "target_symbols": len(model.decoder.dictionary),
        "longest_source": model.max_positions()[0] - 1,
        "longest_translation": model.max_decoder_positions() - 1,
        "placeholders": placeholders,
    }
    write_json(folder / GRAPHS, content, FORMAT)


def write_program(folder: Path, text: TextSettings) -> None:
    """Write `translate.py`, the package that it imports, and `requirements.txt`."""
    for module in _MODULES:
        code = (USER_DIR / f"{module}.py").read_text(encoding="utf-8").rstrip("\n")
        write_lines(
            folder / _PACKAGE / f"{module}.py", [code.replace("rsl_fairseq.", f"{_PACKAGE}.")]
        )
    write_lines(folder / "translate.py", [_PROGRAM])
    used = text.subwords, text.source_tokenizer, text.target_tokenizer
    needs = dict.fromkeys(_NEEDS[each] for each in used if each in _NEEDS)
    pinned = (f"{name}=={version(name)}" for name in _PINNED)
    write_lines(folder / "requirements.txt", ["onnxruntime", *needs, "langcodes[data]", *pinned])
