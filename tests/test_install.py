"""In new environments outside the checkout. Each downloads torch, and needs its Python on the PATH:

RSL_TEST_INSTALL=1 pytest tests/test_install.py
"""

import os
import shutil
import subprocess

import pytest
from experiments import ROOT, call, results_of
from toys import USER_DIR, fairseq_arguments, printed, training_arguments

pytestmark = pytest.mark.skipif(not os.getenv("RSL_TEST_INSTALL"), reason="set RSL_TEST_INSTALL=1")


def new_environment(version, folder):
    call(f"python{version}", "-m", "venv", folder / "env")

    def run(program, *words):
        path = {"PATH": f"{folder}/env/bin:{os.defpath}"}
        command = [folder / "env/bin" / program, *map(str, words)]
        return subprocess.check_output(command, env=os.environ | path, cwd=folder, text=True)

    return run


@pytest.mark.parametrize(("version", "way"), [("3.11", "wheel"), ("3.12", "git")])
def test_demo_and_init_work_once_installed(tmp_path, version, way):
    """Of what is committed."""
    run, package = new_environment(version, tmp_path), f"git+file://{ROOT.resolve()}"
    if way == "wheel":
        run("pip", "wheel", "--no-deps", package)
        (package,) = tmp_path.glob("*.whl")
    run("pip", "install", "--constraint", ROOT / "constraints.txt", package)
    assert "wmt16_en_ro" in run("rsl", "init", "--recipe", "list")
    run("rsl", "demo", "--out", "demo")
    assert results_of(tmp_path / "demo")["best"]["round"] == 1
    run(
        "rsl",
        "init",
        *(f"demo/synthetic/synthetic.train.{x}" for x in ("en", "de")),
        "--langs=en-de",
    )
    assert "No errors" in run("rsl", "check", "experiment.yaml")


def test_the_uninstalled_plugin_on_official_fairseq(tmp_path, copy_data):
    run = new_environment("3.10", tmp_path)
    run("pip", "install", "pip<24.1")  # Later ones refuse the metadata of its omegaconf.
    run("pip", "install", "fairseq==0.12.2", "numpy<2", "torch==2.6.0", "torchaudio==2.6.0")
    plugin = shutil.copytree(USER_DIR, tmp_path / "copy/rsl_fairseq")
    common = [plugin if x == str(USER_DIR) else x for x in fairseq_arguments(copy_data)]
    ours = "--task", "rsl_translation", "--criterion", "consistency", "--optimizer", "rsl_adam"
    training = training_arguments(tmp_path, "rsl_dynamicconv_micro", 300)
    run("fairseq-train", *common, *training, *ours, "--direction", "r2l")
    output = run("fairseq-generate", *common, "--path", "checkpoint_last.pt")
    sources, translations = printed(output, "S"), printed(output, "H")
    assert len(translations) == 101
    assert sum(translations[line] == sources[line] for line in sources) >= 90
