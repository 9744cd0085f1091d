"""Spelling out `data.bin` as the keys that it stands for."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.data import Languages
from rsl_fairseq.schema import File
from rsl_fairseq.storage import checksum
from rsl_fairseq.text.dictionary import Dictionary
from rsl_fairseq.text.readers.binarized import find_splits
from rsl_fairseq.text.subwords import marked_as


def with_data_bin(config: Any, context: Any) -> Any:
    """Return a config's content with the splits and the vocabulary of its `data.bin`, if any.

    Keys that the config gives stay. A model with `from` brings the vocabulary instead.
    """
    if not (data := _section(config, "data")).get("bin"):
        return config
    try:
        folder = TypeAdapter(File).validate_python(data["bin"], context=context)
        languages = Languages.model_validate(config.get("languages"))
    except ValidationError:
        return config  # The schema says what is wrong.
    pair = languages.source, languages.target
    config = config | {"data": _splits(folder, pair, data) | data}
    models = _section(config, "models")
    if any("from" in _section(models, name) for name in models):
        return config
    text = _section(config, "text")
    existing = _section(text, "existing")
    for side, language in zip(("source", "target"), pair, strict=True):
        existing.setdefault(f"{side}_dictionary", folder / f"dict.{language}.txt")
    try:
        source, target = (
            TypeAdapter(File).validate_python(existing[f"{side}_dictionary"], context=context)
            for side in ("source", "target")
        )
        subwords = marked_as(Dictionary(source).symbols) or "bpe"
        implied = {"subwords": subwords, "joint": checksum(source) == checksum(target)}
    except (OSError, UserError) as error:
        raise ValueError(f"data.bin: a dictionary cannot be read: {error}") from None
    return config | {"text": implied | text | {"existing": existing}}


def _splits(folder: Path, pair: tuple[str, str], given: dict[str, Any]) -> dict[str, Any]:
    train, valid, test = (
        {name: {"source": x, "target": y} for name, (x, y) in find_splits(folder, s, pair).items()}
        for s in ("train", "valid", "test")
    )
    for key, split, found in (("train", "train", train), ("dev", "valid", valid)):
        if not found and key not in given:
            there = ", ".join(sorted(path.name for path in folder.glob("*.bin"))[:8]) or "none"
            raise ValueError(
                f"data.bin: {folder} lacks {split}.{'-'.join(pair)}.{pair[0]}.bin or its other"
                f" side. Its .bin files: {there}. Name the languages as they do, or give data.{key}"
            )
    return {"train": list(train.values()), "dev": valid.pop("valid", None), "test": test | valid}


def _section(content: Any, key: str) -> dict[str, Any]:
    """Without its empty keys. What is no section is left for the schema to refuse."""
    section = content.get(key) if isinstance(content, dict) else None
    return {x: y for x, y in section.items() if y is not None} if isinstance(section, dict) else {}
