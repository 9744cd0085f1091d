"""The filters in a run: what is refused, what is said, and where removed lines go."""

import json
import shlex

import pytest
from experiments import PUBLIC, needs_public_data, rsl, write_config
from text.invented import text

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.storage import read_json, write_lines
from rsl_fairseq.text.filters import FILTERS
from rsl_fairseq.text.readers.lines import read_aligned, read_lines

SOURCE, TARGET, THIRD = ((seed, "latin") for seed in range(3))
PAIRS, DEV = text(600, SOURCE, TARGET), text(120, SOURCE, TARGET, seed=1)
MONO = text(120, SOURCE, seed=2)


def swapped(rows):
    return [row[::-1] for row in rows]


def controller(folder, files=(), **changes):
    texts = {"train.tsv": PAIRS, "dev.tsv": DEV, "mono.txt": MONO} | dict(files)
    for name, rows in texts.items():
        write_lines(folder / name, map("\t".join, rows))
    data = {"train": "train.tsv", "dev": "dev.tsv", "mono_source": "mono.txt"}
    settings = {"languages": {"source": "hch", "target": "tar"}, "data": data} | changes
    return Controller(write_config(folder, **settings), folder / "run", Machine(cores=1))


def prepare(run, folder, monkeypatch):
    """The steps are run in this process, as their scripts say."""
    (folder / "run").mkdir(exist_ok=True)
    monkeypatch.chdir(folder / "run")
    for step in run.steps:
        if step.stage == "prepare" and "length-ratios" not in step.script:
            rsl(*shlex.split(step.script)[1:])
            assert all((folder / "run" / path).is_file() for path in step.outputs)


def listed(path):
    return [json.loads(line) for line in read_lines(path)]


def test_every_line_is_kept_or_listed_with_its_reason(tmp_path, monkeypatch):
    first, second = PAIRS[0]
    junk = {
        "copy": (first, first),
        "swapped": (second, first),
        "numbers": (f"{first} 15", f"{second} 48"),
        "markup": (f"{first}</p>", second),
        "duplicate": PAIRS[1],
        "held_out": DEV[0],
        "empty": (first, ""),
    }
    long, broken = (f"{first} " * 60, f"{second} " * 60), (f"{first} fÃ¼r", f"{second} für")
    paragraph = " ".join(line.capitalize() for line in (MONO[0][0], DEV[1][0], MONO[1][0]))
    foreign = text(3, THIRD)
    files = {"train.tsv": [*PAIRS, *junk.values(), long, broken]}
    files["mono.txt"] = [*MONO[2:], (paragraph,), *foreign]
    run = controller(tmp_path, files, data__train=[{"file": "train.tsv", "weight": 2}])
    prepare(run, tmp_path, monkeypatch)

    data = tmp_path / "run/data"
    removed = listed(data / "removed/train.jsonl")
    assert {x["reason"]: (x["source"], x["target"]) for x in removed} == junk
    assert [x["row"] for x in removed] == list(range(601, 608))
    assert [x["reason"] for x in listed(data / "removed/train.by_length.jsonl")] == ["too_long"]
    kept = list(read_aligned(data / "train.hch.txt", data / "train.tar.txt"))
    assert kept == [*PAIRS, (f"{first} für", f"{second} für")]
    assert (data / "corpus_weights.txt").read_text() == "601:2.0\n"

    reasons = [x["reason"] for x in listed(data / "removed/mono_source.jsonl")]
    assert reasons == ["held_out", *["wrong_language"] * 3]
    sentences = list(read_lines(data / "text/mono_source.hch"))[-2:]
    assert sentences == [line.capitalize() for (line,) in MONO[:2]]
    for name in ("train", "mono_source"):  # What `rsl check` shows is what the step does.
        noted, found = read_json(data / f"text/{name}.counts.json"), run.inputs.training[name]
        noted["counts"]["kept"] += noted["counts"].pop("duplicate")
        assert {x: y for x, y in noted["counts"].items() if y} == found.counts
        assert noted["examples"] == found.examples


def test_with_the_filters_off_steps_have_no_flag_or_file_of_theirs(tmp_path):
    off = dict.fromkeys([*FILTERS, "list_removed"], False)
    run = controller(tmp_path, {"train.tsv": [*PAIRS, (PAIRS[0][0],) * 2]}, cleaning=off)
    assert run.inputs.training["train"].counts == {"kept": 601}
    words = " ".join(str(step) for step in run.steps if step.stage == "prepare")
    assert not any(word in words for word in ("--filters", "--bitext", "removed"))


@pytest.mark.parametrize(
    ("files", "changes", "message"),
    [
        ({"train.tsv": swapped(PAIRS)}, {}, r"sides of \S+train.tsv are the other way round"),
        (
            {"more.tsv": text(150, SOURCE, THIRD, seed=3)},
            {"data__train": ["train.tsv", "more.tsv"]},
            r"more.tsv \(its target side\) is given as tar, but is not in the language",
        ),
        ({"mono.txt": text(120, TARGET, seed=2)}, {}, "mono.txt is given as hch, but reads like"),
        (
            {"test.tsv": swapped(text(120, SOURCE, TARGET, seed=4))},
            {"data__test": {"one": "test.tsv"}},
            r"sides of \S+test.tsv are the other way round",
        ),
        (
            {"more.tsv": [*PAIRS[:5], *((source, source) for source, _ in PAIRS[:40])]},
            {"data__train": ["train.tsv", "more.tsv"]},
            r"(?s)most of \S+more.tsv.*40 untranslated copies \(cleaning.copies\).*  copy: ",
        ),
    ],
)
def test_a_suspect_file_is_named(tmp_path, files, changes, message):
    with pytest.raises(UserError, match=message):
        controller(tmp_path, files, **changes)


def test_a_user_overrules_a_refusal(tmp_path):
    run = controller(tmp_path, {"dev.tsv": swapped(DEV)}, cleaning__refuse_suspect_files=False)
    assert any("other way round" in warning for warning in run.inputs.warnings)


def test_faults_of_dev_and_a_second_script_are_reported_and_stay(tmp_path):
    dev = [*DEV, (DEV[0][0],) * 2, ("fÃ¼r", "for")]
    train = [*PAIRS, *text(200, SOURCE, (1, "cyrillic"), seed=5)]
    inputs = controller(tmp_path, {"dev.tsv": dev, "train.tsv": train}).inputs
    said = " ".join(inputs.warnings)
    assert "1 untranslated copies (line 121); 1 with mojibake (line 122)" in said
    assert "600 in Latin, 200 in Cyrillic" in said
    assert inputs.sets["dev"].rows == 122 and inputs.training["train"].rows > 790


@pytest.mark.slow
@needs_public_data
@pytest.mark.parametrize(
    ("files", "languages", "message"),
    [
        ("americasnlp/{}.{}.gz", ("hch", "es", "es", "hch"), "seem to be swapped"),
        ("americasnlp/{}.{}.gz", ("es", "hch", "de", "hch"), "given as de, but reads like es"),
    ],
)
def test_an_identifier_finds_what_all_files_agree_on(tmp_path, files, languages, message):
    def pair(split):
        paths = (str(PUBLIC / files.format(split, code)) for code in languages[:2])
        return dict(zip(("source", "target"), paths, strict=True))

    given = dict(zip(("source", "target"), languages[2:], strict=True))
    with pytest.raises(UserError, match=message):
        controller(tmp_path, languages=given, data={"train": pair("dev"), "dev": pair("test")})
