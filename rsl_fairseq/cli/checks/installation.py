"""Whether this installation, and its GPUs, can run an experiment."""

import importlib
import os
import shutil
import sysconfig
from collections.abc import Iterator, Sequence
from importlib import metadata
from importlib.util import find_spec
from typing import Any, NamedTuple

from rsl_fairseq.experiment.config.machine import visible_gpus

_NEEDED = (
    "torch",
    "fairseq.data.data_utils_fast",
    "rsl_fairseq.plugin",
    "snakemake",
    "sentencepiece",
)
_EXTRAS = {
    "augment": "sentence_transformers",
    "export": "ctranslate2",
    "mecab": "MeCab",
    "parquet": "pyarrow",
}
_CU126 = (
    "pip install --force-reinstall torch==2.13.0 --index-url https://download.pytorch.org/whl/cu126"
)


class Finding(NamedTuple):
    """One line of `rsl doctor`: whether a check passed, and what to tell the user."""

    good: bool
    text: str


def findings() -> Iterator[Finding]:
    """Yield the results of checking the packages, the programs, the extras and the GPUs."""
    for name in _NEEDED:
        try:
            importlib.import_module(name)
        except Exception as error:  # A broken installation can raise anything.
            yield Finding(False, f"{name} does not import: {error!r}. Run scripts/install.sh.")
            return
    packages = "torch", "fairseq-fixed", "sacrebleu", "snakemake"
    yield Finding(True, ", ".join(f"{name} {metadata.version(name)}" for name in packages))
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    for program in ("bash", "rsl", "fairseq-train", "fairseq-generate"):
        if not shutil.which(program, path=path):
            yield Finding(False, f"{program} is not on the PATH, and the steps call it.")
    for extra, module in _EXTRAS.items():
        state = "installed" if find_spec(module) else "not installed"
        yield Finding(True, f"The extra `{extra}` is {state}.")
    yield from gpu_findings(importlib.import_module("torch"), len(visible_gpus()))


def gpu_findings(torch: Any, listed: int) -> Iterator[Finding]:
    """Yield whether `torch` can use each GPU, with advice where it cannot.

    `listed` is the number of GPUs that the driver or the environment names.
    """
    if not torch.cuda.is_available():
        cause = "The driver may be too old for it." if torch.version.cuda else "It is a CPU build."
        text = f"{listed} GPUs are listed, but torch sees none. {cause} Try: {_CU126}"
        yield Finding(not listed, text if listed else "There is no GPU. Runs will use the CPU.")
        return
    for index in range(torch.cuda.device_count()):
        major, minor = torch.cuda.get_device_capability(index)
        gpu = f"GPU {index}, {torch.cuda.get_device_name(index)} (sm_{major}{minor}),"
        if not _has_kernels(torch.cuda.get_arch_list(), major, minor):
            advice = (
                "Install a newer one." if major >= 8 else f"Install the CUDA 12.6 build: {_CU126}"
            )
            yield Finding(False, f"{gpu} is not supported by this build of torch. {advice}")
            continue
        try:
            ones = torch.ones(8, 8, device=f"cuda:{index}", dtype=torch.float16)
            (ones @ ones).sum().item()
        except RuntimeError as error:
            yield Finding(False, f"{gpu} fails a matrix product: {error}")
        else:
            precisions = "fp16, or bf16" if major >= 8 else "fp16"
            yield Finding(True, f"{gpu} works. Use precision {precisions}.")


def _has_kernels(built: Sequence[str], major: int, minor: int) -> bool:
    """Return whether a build fits a GPU. `sm_` serves its generation, and `compute_` all later."""
    for kind, _, number in (name.partition("_") for name in built):
        generation, revision = divmod(int("".join(filter(str.isdigit, number))), 10)
        if (generation, revision) <= (major, minor) and (kind == "compute" or generation == major):
            return True
    return False
