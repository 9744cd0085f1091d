"""The files of an ONNX export: the graphs, and a program that needs neither torch nor fairseq."""

from pathlib import Path
from typing import Any

from rsl_fairseq.inference.conversion.onnx.decoder import decoder_graph
from rsl_fairseq.inference.conversion.onnx.encoder import encoder_graph
from rsl_fairseq.inference.conversion.onnx.search import DECODER, ENCODER, GRAPHS
from rsl_fairseq.shell import USER_DIR
from rsl_fairseq.storage import write_json, write_lines
from rsl_fairseq.text.text_pipeline import TextSettings

_PACKAGE = "rsl_onnx"
# All that `translator` imports, so that an export splits text exactly as its model does.
_MODULES = (
    *("errors", "storage", "inference/model_folder"),
    *(f"inference/conversion/onnx/{name}" for name in ("search", "translator")),
    *(f"text/{name}" for name in ("batches", "dictionary", "segmented")),
    *(f"text/{name}" for name in ("placeholders", "subwords", "text_pipeline")),
    *(f"text/language/{name}" for name in ("codes", "forms", "lossless", "tokenizers")),
)
_TRANSLATOR = f"{_PACKAGE}.inference.conversion.onnx.translator"
_PROGRAM = f'''"""Usage: python translate.py < sources > translations"""

from pathlib import Path

from {_TRANSLATOR} import Translator, main

__all__ = ["Translator"]

if __name__ == "__main__":
    main(Path(__file__).parent)'''
_NEEDS = {
    "sentencepiece": ["sentencepiece"],
    "bpe": ["subword-nmt"],
    "moses": ["sacremoses", "langcodes[data]"],
    "jieba": ["jieba"],
    "comma": ["langcodes[data]"],
    "cedilla": ["langcodes[data]"],
}


def write_graphs(model: Any, folder: Path, temperature: float = 1.0) -> None:
    """Write the encoder and the decoder's step, and what a search must know of them."""
    encoder_graph(model).save(folder / ENCODER)
    decoder_graph(model, temperature).save(folder / DECODER)
    symbols = len(model.decoder.dictionary)
    write_json(folder / GRAPHS, {"direction": model.direction, "target_symbols": symbols})


def write_program(folder: Path, text: TextSettings) -> None:
    """Write `translate.py`, the package that it imports, and `requirements.txt`."""
    for module in _MODULES:
        code = (USER_DIR / f"{module}.py").read_text(encoding="utf-8").rstrip("\n")
        write_lines(
            folder / _PACKAGE / f"{module}.py", [code.replace("rsl_fairseq.", f"{_PACKAGE}.")]
        )
    write_lines(folder / "translate.py", [_PROGRAM])
    used = text.subwords, text.source_tokenizer, text.target_tokenizer, text.romanian_diacritics
    needs = (package for each in used for package in _NEEDS.get(each, ()))
    write_lines(folder / "requirements.txt", dict.fromkeys(["onnxruntime", *needs]))
