"""Training small models through CUDA graphs.

A GPU computes a small model's batch much faster than Python can launch its hundreds of kernels.
So a batch is padded to one of a few shapes, and the forward and backward pass of each shape are
recorded once and then replayed as a single launch.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from rsl_fairseq.models.stepwise import StepwiseDecoder
from rsl_fairseq.training.criterions.reciprocal import ReciprocalCriterion

MAX_WIDTH = 256  # A wider model keeps a GPU busy enough that the padding would cost time.
_FIGURES = "loss", "nll_loss", "reverse_kl", "kl"


def suits_cuda_graphs(model: Any, criterion: Any) -> bool:
    """Return whether the model is small, and a training step never waits for the host."""
    return (
        isinstance(getattr(model, "decoder", None), StepwiseDecoder)
        and model.cfg.decoder_embed_dim <= MAX_WIDTH
        and isinstance(criterion, ReciprocalCriterion)
        and not criterion.report_accuracy
    )


def padded_size(size: int) -> int:
    """Round up to the next of 8, 12, 16, 24, 32, 48..., which has two sizes in each doubling."""
    step = 1 << max(size.bit_length() - 2, 2)
    return max(-(-size // step) * step, 8)


class PaddedBatch:
    """Tensors of one fixed shape, into which batches are copied. A spare row has no target."""

    def __init__(self, rows: int, length: int, dictionary: Any, device: torch.device) -> None:
        self._blank = torch.full((3, rows, length), dictionary.pad(), device=device)
        self._blank[:2, :, 0] = dictionary.eos()  # Attention needs a token to look at.
        self._ids = self._blank.clone()
        source, previous, target = self._ids
        self.sample: dict[str, Any] = {
            "net_input": {"src_tokens": source, "src_lengths": None},
            "target": target,
            "pseudo": torch.zeros(rows, dtype=torch.bool, device=device),
            "ntokens": rows * length,  # The criterion gives padding no weight.
        }
        self.sample["net_input"]["prev_output_tokens"] = previous

    def fill(self, sample: dict[str, Any]) -> None:
        """Copy a batch in."""
        self._ids.copy_(self._blank)
        given = sample["net_input"]["src_tokens"], sample["net_input"]["prev_output_tokens"]
        for ours, theirs in zip(self._ids, (*given, sample["target"]), strict=True):
            ours[: len(theirs), : theirs.size(1)] = theirs
        if "pseudo" in sample:
            self.sample["pseudo"][: len(sample["pseudo"])] = sample["pseudo"]


class GraphedSteps:
    """Replaces one task's `train_step`. Batches with paraphrases or rows of Eq. 4 take the old."""

    def __init__(self, task: Any, model: Any, criterion: Any) -> None:
        self._plain_step, self._dictionary = task.train_step, task.target_dictionary
        self._model, self._criterion = model, criterion
        self._weights = [each for each in model.parameters() if each.requires_grad]
        sizes = [each.numel() for each in self._weights]
        self._gradients = self._weights[0].new_zeros(sum(sizes))  # Every graph adds to these.
        pieces = zip(self._gradients.split(sizes), self._weights, strict=True)
        self._views = [piece.view_as(weight) for piece, weight in pieces]
        self._scale = torch.ones((), device=self._gradients.device)
        self._figures = self._scale.new_zeros(len(_FIGURES))
        self._graphs: dict[tuple[int, int], tuple[PaddedBatch, Callable[[], None]]] = {}
        self._recorder = Recorder()
        self._buffers: list[Tensor] = []

    def __call__(self, sample: dict[str, Any], optimizer: Any, **options: Any) -> Any:
        if self._weights[0].grad is None:  # An update begins.
            self._gradients.zero_()
            for weight, view in zip(self._weights, self._views, strict=True):
                weight.grad = view
        if options.get("ignore_grad") or "paraphrases" in sample or len(sample.get("own_rows", ())):
            return self._plain_step(sample=sample, optimizer=optimizer, **options)
        rows, length = sample["target"].shape
        batch, replay = self._graph(rows, max(length, sample["net_input"]["src_tokens"].size(1)))
        batch.fill(sample)
        # Under --fp16 this finds the loss scale, and tells the optimizer of new gradients.
        one = torch.ones_like(self._scale, requires_grad=True)
        optimizer.backward(one)
        assert one.grad is not None
        self._scale.copy_(one.grad)
        replay()
        log: dict[str, Any] = dict(zip(_FIGURES, self._figures.clone(), strict=True))
        size = rows if self._criterion.sentence_avg else sample["ntokens"]
        log |= {"ntokens": sample["ntokens"], "nsentences": rows, "sample_size": size}
        return log["loss"], size, log

    def _graph(self, rows: int, length: int) -> tuple[PaddedBatch, Callable[[], None]]:
        shape = padded_size(rows), padded_size(length)
        if shape not in self._graphs:
            batch, before = (
                PaddedBatch(*shape, self._dictionary, self._scale.device),
                self._gradients.clone(),
            )
            self._graphs[shape] = batch, self._recorder.record(lambda: self._passes(batch.sample))
            self._gradients.copy_(before)
            self._buffers += (
                self._model.buffers()
            )  # A graph reads them even once they are replaced.
        return self._graphs[shape]

    def _passes(self, sample: dict[str, Any]) -> None:
        loss, _, log = self._criterion(self._model, sample)
        found = torch.autograd.grad(loss * self._scale, self._weights, materialize_grads=True)
        self._gradients += torch.cat([each.flatten() for each in found])
        self._figures.copy_(torch.stack([log[name].float() for name in _FIGURES]))


class Recorder:
    """Records CUDA graphs that share their memory, so only one may run at a time."""

    def __init__(self) -> None:
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def record(self, work: Callable[[], None]) -> Callable[[], None]:
        """Do `work` once to warm it up, and return a function that replays its kernels.

        It uses up no random numbers, so a resumed training draws what an unbroken one does.
        """
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.random.fork_rng([torch.cuda.current_device()]), torch.cuda.stream(self._stream):
            work()
            # The data loader's threads go on using the GPU meanwhile.
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                work()
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(self._stream)
        return graph.replay
