"""The examples of docs/architecture.md, put into a copy of the package as that page says."""

import re
import shutil

import pytest
from experiments import ROOT, call, results_of, tuning_config, warm_server

PAGE = (ROOT / "docs/architecture.md").read_text()
EXAMPLES = re.findall(r"```python\n# (\S+)\n(.*?)```\n(.*?)(?=\n#|\Z)", PAGE, re.DOTALL)


def test_each_example_is_under_twenty_lines():
    assert [code.count("\n") < 20 for _, code, _ in EXAMPLES] == [True] * 4


def extend(package):
    for path, code, text in EXAMPLES:
        (package.parent / path).write_text(code)
        name, module = re.search(r"class (\w+)", code)[1], path[:-3].replace("/", ".")
        for file, entry, table in re.findall(r"`(\S+\.py)`[,:][^`]*add `(.*?)` to\s`(\w+)`", text):
            imports = f"from {module} import {name}\n" if text.strip().startswith("Import") else ""
            source, found = re.subn(
                rf"^{table}\b.*[\[{{]\n",
                rf"{imports}\g<0>{entry}\n",
                (package / file).read_text(),
                flags=re.MULTILINE,
            )
            assert found == 1
            (package / file).write_text(source)


@pytest.mark.slow
@pytest.mark.thorough
def test_a_new_selector_scorer_teacher_and_architecture_work_in_a_run(
    small_run, tmp_path, monkeypatch
):
    extend(shutil.copytree(ROOT / "rsl_fairseq", tmp_path / "copy/rsl_fairseq"))
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path / 'copy'}:{ROOT / 'tests'}", prepend=":")
    new = {"arch": "rsl_conv_transformer_micro", "direction": "r2l", "training": {"max_updates": 2}}
    config = tuning_config(
        small_run,
        tmp_path,
        models={"one": {"from": str(small_run / "run/base/one")}, "new": new},
        outside_teachers={"mine": {"program": "sed 's/.*/& &/' | rev"}},
        methods={"rsl": {"models": "one", "teachers": ["one", "mine"], "selector": "longest"}}
        | {
            "self_training": {
                "models": "one",
                "top_k": 2,
                "selector": "rerank",
                "scorers": "questions",
            }
        },
        data__test={},
    )
    with warm_server(tmp_path) as functions:
        code = (
            "import sys, pathlib, experiments as x; x.run_steps(*map(pathlib.Path, sys.argv[1:]))"
        )
        call("python", "-c", code, functions, config, tmp_path / "run", cwd=tmp_path)
    results = results_of(tmp_path / "run")
    labels, _ = results["labels"]
    assert "questions" in next(tmp_path.glob("run/self_training/**/@weights.json")).read_text()
    assert labels["selector"] == "longest" and labels["labels"]["length_ratio"] > 1.5
    taught = (tmp_path / "run/rsl/round_1/pseudo/mine.txt").read_text().splitlines()
    first = (tmp_path / "synthetic.train.en").read_text().partition("\n")[0]
    assert len(taught) == 360 and taught[0] == " ".join([first[::-1]] * 2)
    assert ("base", "new") in {(x["method"], x["model"]) for x in results["scores"]}
