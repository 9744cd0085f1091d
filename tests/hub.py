"""Pretrained models, for tests that skip where those cannot be had."""

import pytest


def pretrained(name):
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(name, "config.json")
    except Exception as error:
        pytest.skip(f"{name} cannot be downloaded: {error!r}")
    return name
