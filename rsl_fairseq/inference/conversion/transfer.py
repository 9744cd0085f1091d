"""A parent model of another language pair, given the vocabulary of a new pair to start from."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from rsl_fairseq.inference.checkpoints import read_checkpoint
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.loading import dictionary_task, load_model, load_task, own_architecture
from rsl_fairseq.inference.model_folder import MODEL
from rsl_fairseq.storage import published


@torch.no_grad()
def transfer(parent: Path, dictionaries: Sequence[Path], output: Path) -> None:
    """Write the model of the folder `parent` as a checkpoint for these two dictionaries."""
    from rsl_fairseq.inference.conversion.stock import save_checkpoint
    from rsl_fairseq.models.config import ModelConfig
    from rsl_fairseq.models.families import model_class

    task = dictionary_task(*dictionaries)
    old = load_model(parent / MODEL, load_task(parent), Hardware())
    family, settings = own_architecture(parent / MODEL, read_checkpoint(parent / MODEL))
    if settings.get("share_all_embeddings") and task.src_dict.symbols != task.tgt_dict.symbols:
        settings |= {"share_all_embeddings": False, "share_decoder_input_output_embed": True}
    torch.manual_seed(1)  # for the subwords of which the parent knows no piece
    new = model_class(family).build_model(ModelConfig(**settings), task)
    for side in ("encoder", "decoder"):
        ours, theirs = getattr(new, side), getattr(old, side)
        for name, module in ours.named_modules():
            is_table = isinstance(module, nn.Embedding) or name == "output_projection"
            for key, weight in module.named_parameters(name, recurse=False):
                inherited = theirs.get_parameter(key)
                if is_table and len(inherited) == len(theirs.dictionary):
                    _fill(weight, ours.dictionary.symbols, inherited, theirs.dictionary.indices)
                else:
                    weight.copy_(inherited)
    args = Namespace(**settings, arch=family, task="translation", data="")
    with published(output) as draft:
        save_checkpoint(draft, new.state_dict(), args)


def _fill(table: Tensor, symbols: Sequence[str], parent: Tensor, ids: Mapping[str, int]) -> None:
    """A subword keeps the parent's embedding, or else gets the mean of those of its pieces."""
    for index, symbol in enumerate(symbols):
        if pieces := _pieces(symbol, ids):
            rows = parent[pieces]
            # A mean is shorter than its terms, and a short vector would be an unlikely output.
            table[index] = nn.functional.normalize(rows.mean(0), dim=0) * rows.norm(dim=1).mean()


def _pieces(symbol: str, ids: Mapping[str, int]) -> list[int]:
    """The ids of the longest known subwords that spell `symbol`, from left to right."""
    if symbol in ids:
        return [ids[symbol]]
    if symbol.startswith("<") and symbol.endswith(">"):  # A reserved symbol spells nothing.
        return []
    text, found = symbol.removesuffix("@@"), []
    while text:
        starts = (text[:size] for size in range(len(text), 0, -1))
        start = next((x for x in starts if x in ids or f"{x}@@" in ids), text[0])
        found += [ids[x] for x in (start, f"{start}@@") if x in ids][:1]
        text = text.removeprefix(start)
    return found
