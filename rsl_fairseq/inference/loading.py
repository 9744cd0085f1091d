"""Loading a checkpoint for inference, without letting it run code.

fairseq's own loader builds whatever model a checkpoint names, and some of its models pass their
settings to `eval`. Here the file gives plain numbers and weights to one of our architectures.
"""

import re
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.architecture import model_settings
from rsl_fairseq.inference.checkpoints import read_checkpoint
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.text.text_pipeline import TextSettings, language_files

_DECODING_SETTINGS = "search", "search_bf16"


def load_task(folder: Path) -> Any:
    """Return a fairseq task with the dictionaries of the text pipeline in `folder`."""
    text = TextSettings.load(folder)
    return dictionary_task(*(language_files(folder, x)[0] for x in (text.source, text.target)))


def dictionary_task(*files: Path) -> Any:
    """Return a fairseq task with the source's and the target's dictionary in `files`."""
    from fairseq.tasks.translation import TranslationConfig, TranslationTask

    try:
        dictionaries = [TranslationTask.load_dictionary(str(file)) for file in files]
    except (RuntimeError, ValueError) as error:
        raise UserError(
            f"{' or '.join(map(str, files))} is no fairseq dictionary: {error}"
        ) from None
    return TranslationTask(TranslationConfig(), *dictionaries)


def load_model(checkpoint: Path, task: Any, hardware: Hardware) -> Any:
    """Return the model in a checkpoint of ours, ready to decode with `task`'s dictionaries.

    Its `knows_placeholders` says whether it was trained with `--span-share`.
    """
    from rsl_fairseq.models.config import ModelConfig
    from rsl_fairseq.models.families import model_class

    hardware.check()
    state = read_checkpoint(checkpoint)
    family, settings = own_architecture(checkpoint, state)
    try:
        model = model_class(family).build_model(ModelConfig(**settings), task)
        model.load_state_dict(state["model"])
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise UserError(f"{checkpoint} cannot be loaded: {error}") from error
    model.make_generation_fast_()
    training = (state.get("cfg") or {}).get("task") or {}
    model.knows_placeholders = bool(training.get("span_share"))
    return model.to(hardware.device, hardware.dtype)


def architecture_flags(checkpoint: Path) -> list[str]:
    """Return the `fairseq-train` flags that rebuild the model in a checkpoint of ours.

    They name the family, the direction, and every size, sharing and dropout setting, so that
    `--finetune-from-model` can load the weights. Each is one word that a shell leaves as it is.
    """
    family, settings = own_architecture(checkpoint, read_checkpoint(checkpoint))
    flags = [f"--arch={family}"]
    for name, value in ({"direction": "l2r"} | settings).items():
        if name in _DECODING_SETTINGS or value is None or value is False:
            continue
        flag, text = f"--{name.replace('_', '-')}", re.sub(r"[][()\s]", "", str(value))
        if not re.fullmatch(r"[\w.,+-]+", text, re.ASCII):
            raise UserError(f"{checkpoint} has an impossible value for {flag}: {value!r:.80}")
        flags.append(flag if value is True else f"{flag}={text}")
    return flags


def own_architecture(checkpoint: Path, state: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the family of a checkpoint of ours, and the fields of `ModelConfig` that it stores."""
    from rsl_fairseq.models.config import ModelConfig
    from rsl_fairseq.models.families import family_of

    settings = model_settings(state)
    name = str(settings.get("_name") or settings.get("arch"))
    family = family_of(name)
    if family is None:
        raise UserError(
            f"{checkpoint} is not of an rsl_fairseq architecture. To use a fairseq Transformer,"
            " give it to a run as a model's `checkpoint`."
        )
    names = (each.name for each in fields(ModelConfig) if each.name != "_name")
    return family, {name: settings[name] for name in names if name in settings}
