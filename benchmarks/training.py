"""Training speed and the loss's memory, beside fairseq's models, criterion and optimizer."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import torch
from fairseq import options, tasks
from fairseq.criterions.label_smoothed_cross_entropy import label_smoothed_nll_loss
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.trainer import Trainer

from benchmarks.measuring import matrix_share, measure
from benchmarks.workloads import MODELS, Workbench
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.training.objectives.likelihood import Labels, likelihood_loss

_SHARED = "--max-tokens 1500 --lr 0.001 --dropout 0.2 --label-smoothing 0.1 --share-all-embeddings"
_MICRO = "layers 2", "embed-dim 128", "ffn-embed-dim 256", "attention-heads 4", "normalize-before"
_SIZES = " ".join(f"--{side}-{flag}" for side in ("encoder", "decoder") for flag in _MICRO)
_STOCK = "--criterion label_smoothed_cross_entropy --optimizer adam"
_OURS = "--task rsl_translation --optimizer rsl_adam --criterion"
_PEERS = {
    "transformer": f"--arch transformer {_SIZES}",
    "dynamicconv": f"--arch lightconv {_SIZES} --input-dropout 0 --weight-dropout 0"
    " --encoder-kernel-size-list [3,7] --decoder-kernel-size-list [3,7]",
    "hybrid": "--arch rsl_hybrid_rnmt_micro",  # fairseq has none.
}
_CONSISTENCY = {
    "consistency with word dropout": "consistency --augmentation word_dropout",
    "R-Drop": "consistency --symmetric-kl",
}
_TURNS, _UPDATES = 6, 8


def training_rows(bench: Workbench) -> Iterator[dict[str, Any]]:
    """Yield each family's training speed beside its peer's, and the Transformer's with consistency.

    They take turns, so that a drift in the machine's speed meets all. In bf16 the peer has fp32.
    """
    for name, family in MODELS.items():
        criterions = {"reciprocal": "reciprocal"} | (_CONSISTENCY if name == "transformer" else {})
        if bench.hardware.precision == "bf16":
            criterions = {label: f"{flags} --bf16-autocast" for label, flags in criterions.items()}
            criterions["reciprocal in fp32"] = "reciprocal"
        ours = f"--arch {family}_micro {_OURS}"
        sides = {label: f"{ours} {flags}" for label, flags in criterions.items()}
        sides["peer"] = f"{_PEERS[name]} {_STOCK}"
        updates = {label: _updates(bench, flags) for label, flags in sides.items()}
        tokens, seconds = dict.fromkeys(updates, 0), dict.fromkeys(updates, 0.0)
        for turn in range(_TURNS + 1):
            for label, each in updates.items():
                run = measure(partial(sum, islice(each, _UPDATES)), bench.hardware.device)
                if turn:  # The first is a warm-up.
                    tokens[label] += run.result
                    seconds[label] += run.seconds
        rates = {label: tokens[label] / seconds[label] for label in updates}
        for label in criterions:
            row = {"model": name, "criterion": label}
            row["tokens a second"] = f"{rates[label] / rates['peer']:.2f}x"
            if bench.hardware.device == "cpu":
                row["matrix products"] = matrix_share(partial(sum, islice(updates[label], 3)))
            yield row


def _updates(bench: Workbench, flags: str) -> Iterator[int]:
    """Makes an update, and yields its number of tokens."""
    settings, hardware = bench.text.settings, bench.hardware
    words = [str(bench.run / layout.DATA), "-s", settings.source, "-t", settings.target]
    words += f"{_SHARED} {flags} --num-workers 0 --data-buffer-size 0".split()
    words += ["--distributed-world-size", "1", *["--cpu"] * (hardware.device == "cpu")]
    words += ["--fp16"] * (hardware.precision == "fp16")
    args = options.parse_args_and_arch(options.get_training_parser(), words)
    cfg = convert_namespace_to_omegaconf(args)
    task = tasks.setup_task(cfg.task)
    trainer = Trainer(cfg, task, task.build_model(cfg.model), task.build_criterion(cfg.criterion))
    epochs = trainer.get_train_iterator(epoch=1)
    while True:
        for batch in epochs.next_epoch_itr():
            trainer.train_step([batch])
            yield batch["ntokens"]


def loss_rows(bench: Workbench) -> Iterator[dict[str, Any]]:
    """Yield the speed and memory of the output layer and its loss, forward and backward.

    The batch has 4,096 tokens, and the layer is 512 x 32,000.
    """
    device, dtype = bench.hardware.device, bench.hardware.dtype
    features = torch.randn(4096, 512, device=device, dtype=dtype, requires_grad=True)
    table = (torch.randn(32_000, 512, device=device, dtype=dtype) / 23).requires_grad_()
    targets, ones = torch.randint(32_000, (4096,), device=device), torch.ones(4096, device=device)

    def stock() -> torch.Tensor:
        log_probs = (features @ table.T).log_softmax(-1, dtype=torch.float32)
        return torch.autograd.grad(
            label_smoothed_nll_loss(log_probs, targets, 0.1)[0], [features, table]
        )[1]

    def ours() -> torch.Tensor:
        loss, _ = likelihood_loss(features[None], table, Labels(targets, ones, ones / 10))
        return torch.autograd.grad(loss, [features, table])[1]

    runs = {"fairseq": measure(stock, device), "ours": measure(ours, device)}
    for label, run in runs.items():
        wanted = runs["fairseq"].result
        yield {
            "loss, 32k vocabulary": label,
            "speed": f"{runs['fairseq'].seconds / run.seconds:.2f}x",
            "peak MB": round(run.megabytes),
            "relative gradient difference": f"{(run.result - wanted).norm() / wanted.norm():.0e}",
        }
