"""Our search, fairseq's and CTranslate2's, as functions from a batch to its best translations."""

import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from benchmarks.stock import stock_settings, stock_task, stock_twin
from rsl_fairseq.corpus.dictionary import PAD
from rsl_fairseq.decoding.scoring import pad_lines
from rsl_fairseq.inference.loading import Hardware
from rsl_fairseq.models.hybrid_rnmt import HybridRNMT

Lines = list[list[int]]
Engine = Callable[[Lines, int, int], Lines]
"""Takes sources, and the least and greatest length. Gives translations without EOS."""
BEAM = 5


def generator_engine(
    model: Any, task: Any, hardware: Hardware, beam: int = BEAM, lenpen: float = 1.0
) -> Engine:
    def translate(sources: Lines, shortest: int, longest: int) -> Lines:
        options = Namespace(beam=beam, lenpen=lenpen, min_len=shortest, max_len_b=longest)
        # Padded on the left, as by fairseq's commands.
        tokens = pad_lines([line[::-1] for line in sources], PAD).flip(1).to(hardware.device)
        sample = {"net_input": {"src_tokens": tokens, "src_lengths": tokens.ne(PAD).sum(1)}}
        results = task.build_generator([model], options).generate([model], sample)
        return [row[0]["tokens"][:-1].tolist() for row in results]

    return translate


def fairseq_engine(model: Any, hardware: Hardware) -> Engine:
    """fairseq's own architecture with our weights. It has no hybrid, so there it runs ours."""
    if isinstance(model, HybridRNMT):
        return generator_engine(model, stock_task(model), hardware)
    twin = stock_twin(model).to(hardware.device, hardware.dtype)
    twin.make_generation_fast_(need_attn=False)
    return generator_engine(twin, stock_task(model), hardware)


def ctranslate2_engine(model: Any, hardware: Hardware) -> Engine:
    import ctranslate2

    source, target = model.encoder.dictionary, model.decoder.dictionary
    with tempfile.TemporaryDirectory() as name:
        folder, args = Path(name), stock_settings(model)
        vars(args).update(task="translation", source_lang="x", target_lang="y", data=name)
        source.save(str(folder / "dict.x.txt"))
        target.save(str(folder / "dict.y.txt"))
        history = [{"optimizer_name": "", "lr_scheduler_state": {}, "num_updates": 0}]
        state = {
            "args": args,
            "model": stock_twin(model).state_dict(),
            "optimizer_history": history,
        }
        torch.save(state | {"extra_state": {"train_iterator": {}}}, folder / "stock.pt")
        converter = ctranslate2.converters.FairseqConverter(str(folder / "stock.pt"), name)
        translator = ctranslate2.Translator(
            converter.convert(str(folder / "converted")),
            hardware.device,
            compute_type=str(hardware.dtype).removeprefix("torch."),
            intra_threads=1,
        )

    def translate(sources: Lines, shortest: int, longest: int) -> Lines:
        results = translator.translate_batch(
            [[source[index] for index in line[:-1]] for line in sources],
            beam_size=BEAM,
            min_decoding_length=shortest,
            max_decoding_length=longest + (shortest < longest),
        )
        return [list(map(target.index, result.hypotheses[0])) for result in results]

    return translate
