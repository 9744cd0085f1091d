"""`rsl export --format onnx`, and the program that such an export holds."""

import io
import re
import shutil
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from experiments import call, rsl
from toys import DIRECTIONS, STEPWISE, make_model, make_task, random_lines

from rsl_fairseq import Translator, UserError
from rsl_fairseq.inference.conversion import exporting
from rsl_fairseq.inference.conversion.onnx import translator
from rsl_fairseq.inference.conversion.onnx.search import OnnxSearch
from rsl_fairseq.inference.conversion.onnx.writing import write_graphs
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.inference.scoring import pad_lines
from rsl_fairseq.models.search.generators import GeneratorFactory
from rsl_fairseq.text.dictionary import EOS, PAD
from rsl_fairseq.text.loops import LoopRule

POST_NORM = {"encoder_normalize_before": False, "decoder_normalize_before": False}
CASES = [(family, {"direction": x}, {}) for family in STEPWISE for x in DIRECTIONS] + [
    ("rsl_transformer", POST_NORM | {"distinct_layers": 1}, {"min_len": 4, "unkpen": 3.0}),
    ("rsl_dynamicconv", {"encoder_glu": 0, "decoder_kernel_size_list": "[1,4]"}, {}),
    ("rsl_hybrid_rnmt", {"decoder_layers": 3}, {"temperature": 0.5, "allow_loops": True}),
    ("rsl_dynamicconv", {"direction": "r2l"}, {"min_length_ratio": 1.4}),
    (
        "rsl_transformer",
        {"width": 9, "encoder_attention_heads": 3, "decoder_attention_heads": 1},
        {},
    ),
]
# Runs a program as if only the packages in its first argument were installed.
ALONE = """
import runpy, sys
allowed = {*sys.argv[1].split(), *sys.stdlib_module_names, "rsl_onnx"}
class Refuse:
    def find_spec(self, name, path, target=None):
        if not path and name not in allowed and not name.startswith("_"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Refuse())
sys.path.insert(0, sys.argv[2])
del sys.argv[1:]
runpy.run_path(sys.path[0] + "/translate.py", run_name="__main__")
"""


@pytest.mark.parametrize(("family", "settings", "options"), CASES)
def test_its_search_finds_what_ours_does(family, settings, options, tmp_path):
    model = make_model(family, task=(task := make_task()), **settings)
    with torch.no_grad():
        for weight in model.parameters():  # Biases and norms too must matter.
            weight += torch.randn_like(weight) / 5
        model.decoder.output_projection.weight[EOS] *= 2.5
    sources = random_lines(40, seed=3)
    GeneratorFactory.install(task).per_sentence_length_limit = True
    flags = Namespace(beam=3, lenpen=1.3, max_len_a=1, max_len_b=4, **options)
    batch = {"net_input": {"src_tokens": pad_lines(sources, PAD)}}
    rows = task.build_generator([model], flags).generate([model], batch)
    wanted = [row[0]["tokens"][:-1].tolist() for row in rows]
    write_graphs(model, tmp_path, options.get("temperature", 1))
    loops = LoopRule(task.src_dict.symbols, task.tgt_dict.symbols)
    search = OnnxSearch(tmp_path, DecodingSettings(3, 1.3, 1, 4, options=options), loops, threads=1)
    best = (max(row, key=lambda x: x[1] / len(x[0]) ** 1.3) for row in search.search(sources))
    assert [ids[:-1] for ids, _ in best] == wanted
    assert len(set(map(tuple, wanted))) > 5


def test_its_program_gives_the_text_of_rsl_translate_with_only_its_requirements(
    release_1, tmp_path
):
    model, out = (
        shutil.copytree(release_1 / "run/base/two", tmp_path / "model"),
        tmp_path / "export",
    )
    (model / "model.pt").chmod(0o600)
    (terms := tmp_path / "terms.csv").write_text("dog,Köter\n")
    lines = (Path(__file__).parent / "real_text.en").read_text().splitlines()
    (tmp_path / "check").write_text("The dog helps my cat.\n")
    words = "--format", "onnx", "--glossary", terms, "--check-on", tmp_path / "check"
    assert "1 of 1" in rsl("export", model, "--out", out, *words)
    assert not any(path.stat().st_mode & 0o077 for path in (out, *out.rglob("*")))
    packages = re.findall(r"^[\w-]+", (out / "requirements.txt").read_text(), re.MULTILINE)
    assert len(packages) == 6
    allowed = " ".join(["numpy", *packages]).replace("-", "_")
    lines += ["", " The  dog\r", "Ä", "dog " * 600]
    text = "\ufeff" + "".join(f"{line}\n" for line in lines)
    found = call(sys.executable, "-c", ALONE, allowed, out, stdin=text, cwd=tmp_path)
    assert found.split("\n")[:-1] == Translator(model, "cpu", glossary=terms).translate(lines)
    assert "Köter" in found


def test_its_program_answers_up_to_a_bad_line_and_names_it():
    batches = translator._batches(io.BytesIO(b"one\ntw\xf6\n"))
    assert next(batches) == ["one\n"]
    with pytest.raises(UserError, match="line 2: this is not UTF-8"):
        next(batches)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.tsv", "dog\tKöter\t\n\n"), ("a.csv", '\ufeffGerman,en\r\n"Köter",dog'), ("a.txt", "dog")],
)
def test_its_program_reads_a_glossary_of_two_columns(release_1, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    if "Köter" in content:
        assert translator._terms(release_1 / "run/best", tmp_path / name) == [["dog", "Köter"]]
    else:
        with pytest.raises(UserError, match="rsl export --glossary"):
            translator._terms(release_1 / "run/best", tmp_path / name)


def test_an_export_whose_text_differs_is_not_kept(release_1, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "_run_program", lambda _, lines: list(lines))
    with pytest.raises(UserError, match=r"not kept\. Only 0 of 20"):
        rsl("export", release_1 / "run/base/two", "--out", tmp_path / "out", "--format", "onnx")
    assert not any(tmp_path.iterdir())


def test_a_search_that_it_cannot_do_is_refused(release_1, tmp_path):
    model = shutil.copytree(release_1 / "run/base/two", tmp_path / "model")
    replace(DecodingSettings.load(model), options={"no_repeat_ngram_size": 3}).save(model)
    words = "--format", "onnx", "--check-on", release_1 / "synthetic.dev.en"
    with pytest.raises(UserError, match="no-repeat-ngram-size"):
        rsl("export", model, "--out", tmp_path / "out", *words)
