"""Leaves out costs of each small command that no test is about.

Commands that start as real processes, as in the test of killing, have none of these shortcuts. They
have only that of `startup/`.
"""

import copy
import functools
import os


def skip_flushing():
    """No test cuts the power, and a run waits for the disk a few thousand times."""
    os.fsync = lambda _descriptor: None


def quicken_hydra():
    """At each start, fairseq has hydra build the same config and set some 300 values in it."""
    from fairseq.dataclass import utils
    from hydra.core.config_store import ConfigStore
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from omegaconf import OmegaConf

    parser, real_compose = OverridesParser.create(), utils.compose

    @functools.cache
    def value_of(override):
        return parser.parse_override(override).value()

    @functools.cache
    def with_groups(name, groups, strict):
        return real_compose(name, overrides=list(groups), strict=strict)

    def compose(name, overrides, strict):
        groups = tuple(x for x in overrides if "." not in x.partition("=")[0])
        config = copy.deepcopy(with_groups(name, groups, strict))
        for override in (x for x in overrides if x not in groups):
            OmegaConf.update(config, override.partition("=")[0], value_of(override), merge=True)
        return config

    utils.compose = compose
    ConfigStore.__deepcopy__ = lambda store, _memo: store  # Its `load` copies what it returns.


def quicken_typer():
    """typer makes all of the commands anew for each call of one."""
    import typer.main

    from rsl_fairseq.cli.main import app

    typer.main.get_command = functools.cache(typer.main.get_command)
    typer.main.get_command(app)
