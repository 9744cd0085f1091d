"""Small models and data, and fairseq's commands run in this process."""

import contextlib
import gc
import importlib
import io
import logging
import random
import sys
from argparse import Namespace
from pathlib import Path
from unittest import mock

import shortcuts
import torch
from fairseq.data import Dictionary
from fairseq.tasks.translation import TranslationConfig, TranslationTask

import rsl_fairseq.plugin
from rsl_fairseq.models.config import ModelConfig
from rsl_fairseq.models.families import FAMILIES, model_class
from rsl_fairseq.models.presets import apply_preset
from rsl_fairseq.text.dictionary import EOS, PAD, write_dictionary
from rsl_fairseq.text.indexed import indexed_writer
from rsl_fairseq.training.data.collater import Row, collate

shortcuts.quicken_hydra()
gc.freeze()  # Or else each collection goes through all that torch and fairseq have imported.
logging.getLogger().setLevel(logging.INFO)  # Importing fairseq sets DEBUG for every library.

USER_DIR = Path(rsl_fairseq.__file__).parent
DIRECTIONS = ("l2r", "r2l")
STEPWISE = [family for family in FAMILIES if family != "rsl_convs2s"]
LETTERS = "abcdefghijkl"
NARROW = [
    f"--{side}-{name}"
    for side in ("encoder", "decoder")
    for name in ("embed-dim=32", "ffn-embed-dim=64")
]


def make_task(size=40):
    dictionary = Dictionary()
    for index in range(size - len(dictionary)):
        dictionary.add_symbol(f"w{index}")
    return TranslationTask(TranslationConfig(), dictionary, dictionary)


def make_model(family, direction="l2r", task=None, size="micro", width=32, **settings):
    if width:
        settings = {"encoder_embed_dim": width, "decoder_embed_dim": width} | settings
    args = Namespace(direction=direction, **settings)
    apply_preset(family, size, args)
    return model_class(family).build_model(ModelConfig(**vars(args)), task or make_task()).eval()


def random_lines(count, seed=0, longest=9, size=40):
    draw = random.Random(seed)
    lengths = (draw.randint(1, longest) for _ in range(count))
    return [[*(draw.randrange(4, size) for _ in range(length)), EOS] for length in lengths]


def make_batch(sources, targets, left_pad=False):
    pairs = enumerate(zip(sources, targets, strict=True))
    return collate([Row(i, torch.tensor(x), torch.tensor(y)) for i, (x, y) in pairs], PAD, left_pad)


@torch.no_grad()
def token_scores(model, sources, targets, left_pad=False):
    """The plain way: all logits, one softmax."""
    batch = make_batch(sources, targets, left_pad)
    log_probs = model(**batch["net_input"])[0].log_softmax(-1)
    scores = log_probs.gather(2, batch["target"][..., None])[..., 0]
    return [row[: len(target)] for row, target in zip(scores, targets, strict=True)]


def write_indexed(prefix, lines):
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with indexed_writer(prefix, 100) as append:
        for line in lines:
            append(line)


def write_copy_task(folder):
    """The splits' sizes are no multiples of 8, on purpose."""
    for language in "xy":
        write_dictionary(folder / f"dict.{language}.txt", LETTERS)
        for seed, (split, count) in enumerate({"train": 1501, "valid": 9, "test": 101}.items()):
            lines = random_lines(count, seed, longest=6, size=4 + len(LETTERS))
            write_indexed(folder / f"{split}.x-y.{language}", lines)
    return folder


def fairseq_arguments(data, *arguments):
    common = [data, "--user-dir", USER_DIR, "-s", "x", "-t", "y"]
    common += "--num-workers", 0, "--data-buffer-size", 0
    return list(map(str, [*common, *arguments]))


def run_fairseq(program, data, *arguments, stdin=""):
    """What `fairseq-PROGRAM` prints."""
    main = importlib.import_module(f"fairseq_cli.{program}").cli_main
    with (
        mock.patch.object(sys, "argv", [program, *fairseq_arguments(data, *arguments)]),
        mock.patch.object(sys, "stdin", io.StringIO(stdin)),
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        main()
    return output.getvalue()


def training_arguments(save_dir, arch, updates):
    return [
        *("--arch", arch, *NARROW, "--dropout", 0, "--max-tokens", 300, "--optimizer", "adam"),
        *("--lr", 0.01, "--lr-scheduler", "polynomial_decay", "--warmup-updates", updates // 10),
        *("--max-update", updates, "--total-num-update", updates, "--clip-norm", 1),
        *("--save-dir", save_dir, "--save-interval", 1000, "--validate-interval", 1000),
        *("--log-format", "none"),
    ]


def m_step(data, folder, updates, *more, arch="rsl_transformer_micro"):
    """The flags that train a student on the fixture `data`."""
    eq_4 = "--own-outputs", "reverse_kl", "--peer-scores", data / "m.npy"
    eq_4 += "--reverse-kl-form", "robust"
    return [
        *training_arguments(folder, arch, 12),
        *("--task", "rsl_translation", "--criterion", "reciprocal", "--optimizer", "rsl_adam"),
        *("--pseudo-data", data, "--teachers", "me,peer", "--student", "me", "--direction", "r2l"),
        *(() if "--own-outputs" in more else eq_4),
        *("--max-update", updates, *more),
    ]


def own_flags(criterion, data, folder):
    """The flags that `m_step` needs for `criterion`."""
    more = ("--augmentation", "word_dropout") if criterion == "consistency" else ()
    if criterion == "multi_agent":
        run_fairseq("train", data, *m_step(data, folder / "agent", 2))
        more = "--agents", folder / "agent/checkpoint_last.pt", "--own-outputs", "imitate"
    return "--criterion", criterion, *more


def make_ending_likely(_layer, _features, logits):
    """A hook for the output layer, so that hypotheses end at many different steps."""
    logits[..., EOS] = logits.amax(-1) - 1 + torch.sin(9 * logits[..., 4])


def printed(output, letter):
    """The last column of the lines `LETTER-id`, by id."""
    rows = (line.split("\t") for line in output.splitlines() if line.startswith(f"{letter}-"))
    return {int(row[0][2:]): row[-1] for row in rows}


def weights_of(checkpoint):
    return torch.load(checkpoint, weights_only=True)["model"]
