"""The record of what a run was made with."""

import platform
from importlib import metadata
from typing import Any

from rsl_fairseq import __version__
from rsl_fairseq.experiment.config.machine import Machine


def describe_environment(machine: Machine) -> dict[str, Any]:
    """Return the content of `environment.json`: versions, the platform and the machine file."""
    packages = {package.name: package.version for package in metadata.distributions()}
    return {
        "rsl_fairseq": __version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "machine": machine.model_dump(),
        "packages": dict(sorted(packages.items())),
    }
