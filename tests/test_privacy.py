"""What is written is no more open than what was read."""

import os
import tempfile
from pathlib import Path

import pytest

from rsl_fairseq.privacy import as_private_as, restrict


@pytest.fixture
def public():
    """Unlike `tmp_path`, a folder that everyone can reach."""
    usual = os.umask(0o022)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o755)
        yield Path(name)
    os.umask(usual)


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize("given", ["outer/inner/text", "outer/inner", "link"])
@pytest.mark.parametrize(
    ("outer", "inner", "file", "wanted"),
    [
        (0o755, 0o755, 0o644, 0o755),
        (0o711, 0o755, 0o644, 0o755),
        (0o755, 0o755, 0o640, 0o750),
        (0o755, 0o755, 0o600, 0o700),
        (0o755, 0o755, 0o604, 0o700),
        (0o755, 0o700, 0o644, 0o700),
        (0o700, 0o755, 0o644, 0o700),
        (0o750, 0o755, 0o644, 0o750),
    ],
)
def test_a_file_is_as_private_as_the_folders_above_it(public, given, outer, inner, file, wanted):
    (text := public / "outer/inner/text").parent.mkdir(parents=True)
    text.touch()
    (public / "link").symlink_to(text)
    for path, each in ((text, file), (text.parent, inner), (text.parent.parent, outer)):
        path.chmod(each)
    with as_private_as([public / given], public):
        (public / "copy").touch()
    restrict(public / "run", [public / given])
    (public / "later").touch()
    assert [mode(public / name) for name in ("copy", "run")] == [wanted & 0o666, wanted]
    assert mode(public / "later") == 0o644


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder any group")
def test_the_group_of_the_destination_is_not_that_of_the_input(public):
    (text := public / "text").touch(0o640)
    (project := public / "project").mkdir()
    os.chown(project, -1, os.getegid() + 1)
    project.chmod(0o2775)
    with as_private_as([text], project / "new/copy"):
        (project / "copy").touch()
    assert mode(project / "copy") == 0o600
