"""A very small experiment, as files."""

import yaml

from rsl_fairseq.demo.files import write_corpus


def pair(split):
    return {"source": f"synthetic.{split}.en", "target": f"synthetic.{split}.de"}


SMALL = {
    "languages": {"source": "en", "target": "de"},
    "data": {
        "train": [pair("train")],
        "dev": pair("dev"),
        "test": {"held_out": pair("test")},
        "mono_source": ["synthetic.mono.en"],
    },
    "models": {
        "one": {"arch": "rsl_transformer_micro"},
        "two": {"arch": "rsl_hybrid_rnmt_micro", "direction": "r2l"},
    },
    "training": {"max_updates": 60},
    "rounds": {"count": 1, "training": {"max_updates": 20}},
}


def write_config(folder, **changes):
    """`changes` maps keys such as `rounds__count` to their values."""
    if not (folder / "synthetic.train.en").exists():
        write_corpus(folder, {"train": 101, "dev": 13, "test": 11, "mono": 30})
    settings = yaml.safe_load(yaml.safe_dump(SMALL))
    for path, value in changes.items():
        *parents, key = path.split("__")
        section = settings
        for parent in parents:
            section = section.setdefault(parent, {})
        section[key] = value
    (folder / "experiment.yaml").write_text(yaml.safe_dump(settings))
    return folder / "experiment.yaml"
