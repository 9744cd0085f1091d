"""Bringing a run folder of an earlier format to today's. Nothing of the run is deleted.

The plan is written last, since it holds the format. So an interrupted upgrade just starts again.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.defaults import Defaults
from rsl_fairseq.experiment.config.loading import load, read_yaml, validate, write_yaml
from rsl_fairseq.experiment.execution.migration.readers import STAMPS, open_run, run_format
from rsl_fairseq.experiment.execution.migration.settings import (
    RELEASE_1_MARK,
    old_defaults,
    spell_out_consensus,
)
from rsl_fairseq.experiment.execution.mirror import mirrored
from rsl_fairseq.experiment.execution.run_folder import FORMAT, RunFolder
from rsl_fairseq.experiment.planning import layout


def read_settings(config: Path, run: RunFolder) -> tuple[Config, Defaults]:
    """Return the config, and the defaults of the run folder that it is for. Nothing is written."""
    if run_format(run.path) in (None, FORMAT):
        return load(Config, config), run.defaults()
    if config.resolve() == run.path / layout.CONFIG:
        return _stored(run.path), old_defaults(run.path, {})
    found = load(Config, config)
    return found, old_defaults(run.path, found.given())


def upgrade(run: RunFolder, defaults: Defaults) -> None:
    """Make a run folder one of today's format, with these defaults, unless it is one."""
    if (version := run_format(run.path)) in (None, FORMAT):
        return
    steps = open_run(run.path).plan()
    if version == 1:
        from rsl_fairseq.experiment.execution.migration.release_1_work import adopt_work

        steps = adopt_work(run, _stored(run.path), defaults)
    if spell_out_consensus(content := yaml.safe_load((run.path / layout.CONFIG).read_bytes())):
        write_yaml(run.path / layout.CONFIG, content)
    run.save_defaults(defaults)
    run.save_plan(steps)
    shutil.rmtree(run.path / STAMPS, ignore_errors=True)
    (run.path / RELEASE_1_MARK).unlink(missing_ok=True)


@contextmanager
def as_upgraded(run: RunFolder, defaults: Defaults) -> Iterator[RunFolder]:
    """Yield a folder whose records are in today's format: the run's own, or else a mirror."""
    if run_format(run.path) != 1:
        yield run
        return
    with mirrored(run.path) as path:
        upgrade(mirror := RunFolder(path), defaults)
        yield mirror


def open_converted(run: Path) -> RunFolder:
    """Return a run folder whose translations are stored as today's are, or raise `UserError`."""
    if run_format(run) == 1:
        raise UserError(
            f"{run} is release 1's, which stored its translations in another way. Convert it"
            " first, with `rsl run CONFIG --out RUN --until start`."
        )
    return open_run(run)


def _stored(run: Path) -> Config:
    spell_out_consensus(content := read_yaml(run / layout.CONFIG))
    return validate(Config, content, run, str(run / layout.CONFIG))
