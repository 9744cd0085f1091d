"""scripts/install.sh, with stand-ins for pip and nvidia-smi."""

import os
import shutil
import subprocess

import pytest
from toys import USER_DIR

CU126 = " --index-url https://download.pytorch.org/whl/cu126"


@pytest.mark.parametrize(
    ("nvidia_smi", "chosen", "index"),
    [
        ("echo '7.0, 580.65.06'", "", CU126),  # V100
        ("echo '9.0, 580.65.06'; echo '6.1, 580.65.06'", "", CU126),
        ("echo '8.0, 535.104.05'", "", CU126),
        ('[ "$1" = --list-gpus ]', "", CU126),  # a driver that does not know the query
        ("echo '7.5, 580.65.06'", "", ""),
        ("echo '10.0, 590.44'", "", ""),
        ("exit 9", "", ""),  # no GPU
        ("echo '7.0, 580.65.06'", "file:///wheels", " --index-url file:///wheels"),
    ],
)
def test_the_build_of_torch_suits_the_gpus(tmp_path, nvidia_smi, chosen, index):
    programs = tmp_path / ".venv/bin"
    programs.mkdir(parents=True)
    stand_ins = {"pip": '[ "$1" != show ] && echo "$@"', "python": "", "nvidia-smi": nvidia_smi}
    for name, script in stand_ins.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    (tmp_path / "scripts").mkdir()
    script = shutil.copy(USER_DIR.parent / "scripts/install.sh", tmp_path / "scripts")
    variables = {"PATH": f"{programs}:{os.defpath}", "TORCH": "torch==9", "TORCH_INDEX": chosen}
    output = subprocess.check_output(["bash", script], env=variables, text=True)
    assert f" torch==9{index}\n" in output
