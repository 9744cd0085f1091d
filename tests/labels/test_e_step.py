"""Teachers' shards, the pools of candidates, and the joined pseudo-labels."""

from pathlib import Path

import numpy as np
import pytest
from experiments import rsl, write_config
from hypothesis import given, settings
from hypothesis import strategies as st

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.candidates import NBestFile, nbest_flags, parse_nbest, read_pools
from rsl_fairseq.labels.filters import rejection_reason
from rsl_fairseq.labels.jobs import HardwareFlags
from rsl_fairseq.labels.pseudo_corpus import join_tables, join_translations
from rsl_fairseq.labels.scoring import mean_of_peers
from rsl_fairseq.labels.selecting import join_logits
from rsl_fairseq.labels.shards import Hypothesis, Source, TeacherShard, read_hypotheses
from rsl_fairseq.labels.teachers import outside_teacher
from rsl_fairseq.labels.teachers.model import as_hypothesis, read_generated
from rsl_fairseq.storage import write_json
from rsl_fairseq.text.dictionary import EOS
from rsl_fairseq.text.indexed import count_lines, read_indexed
from rsl_fairseq.text.readers.lines import read_lines
from rsl_fairseq.text.text_pipeline import TextPipeline


def hypothesis(text, rejection=""):
    return Hypothesis(text, [*(ord(letter) % 90 + 4 for letter in text), EOS], rejection)


def write_shard(path, *rows):
    TeacherShard(path, [Source(str(at), [EOS]) for at in range(len(rows))], "").complete(rows)
    return path


LINES = st.lists(st.sampled_from(["", "a", "b", "\n", '"', "猫"]), max_size=5)


@settings(max_examples=20)
@given(st.lists(st.tuples(LINES, st.sampled_from("xy")), max_size=4))
def test_a_shard_translates_just_the_lines_that_it_lacks(tmp_path_factory, edits):
    path, known = tmp_path_factory.mktemp("shard") / "shard.gz", set()
    for lines, setup in edits:
        shard = TeacherShard(path, [Source(line, [EOS]) for line in lines], setup)
        assert [x.text for x in shard.untranslated] == [x for x in lines if (x, setup) not in known]
        shard.complete([[hypothesis(setup + each.text)] for each in shard.untranslated])
        assert [row[0].text for row in read_hypotheses(path)] == [setup + line for line in lines]
        known = {(line, setup) for line in lines}


def test_a_damaged_shard_lends_no_line(tmp_path):
    path = write_shard(tmp_path / "shard.gz", [hypothesis("a")])
    assert not TeacherShard(path, [Source("0", [EOS])], "").untranslated
    path.write_bytes(path.read_bytes()[:-6])
    assert TeacherShard(path, [Source("0", [EOS])], "").untranslated


def test_fairseqs_output_is_put_in_order_and_counted(tmp_path):
    (path := tmp_path / "generate.txt").write_text("S-1\tx\nH-1\t0\tc\nH-0\t0\ta\nH-0\t0\tb\n")
    assert read_generated(path, 2) == [["a", "b"], ["c"]]
    for damaged, message in {
        "H-0\t0\ta\n": "1 of 2 sources have no translation",
        "H-0\t0\ta\nH-0\t0\ta\n": "1 of 2 sources have no translation",
        "H-0\t0\ta\nH-1\t0\tcut o": "ends inside a line",
        "H-0\t0\ta\nS-1\tx\n": "S-1 has no H- line",
    }.items():
        path.write_text(damaged)
        with pytest.raises(UserError, match=message):
            read_generated(path, 2)


@pytest.mark.parametrize(
    ("source", "translation", "wanted"),
    [
        ("The dog sees the cat.", "Der Hund sieht die Katze.", ""),
        ("The dog sees the cat.", "The dog sees the cat.", "copied"),
        ("Anna", "Anna", ""),
        ("Anna", "", "empty"),
        ("The dog.", "Der Hund und der Hund und der Hund und der Hund.", "looping"),
        ("the the the the the", "der der der der der", ""),
    ],
)
def test_flawed_translations(release_1, source, translation, wanted):
    text = TextPipeline(release_1 / "run/data")
    line = Source(source, text.source.encode(source))
    assert rejection_reason(line, translation, text.target.encode(translation)) == wanted


def test_a_translation_that_reached_the_limit_was_cut(release_1):
    text, source = TextPipeline(release_1 / "run/data"), Source("x", [4, EOS])
    pieces = text.target.pieces("Der Hund sieht die Katze")
    found = [as_hypothesis(" ".join(pieces), source, text, len(pieces) + x) for x in (0, 1)]
    assert [(each.text, each.rejection) for each in found] == [
        ("Der Hund sieht die Katze", "cut"),
        ("Der Hund sieht die Katze", ""),
    ]


def test_shards_are_joined_in_order_rank_by_rank_and_counted(tmp_path):
    first = [hypothesis("a"), hypothesis("b")], [hypothesis("bbbb", "looping")]
    second = [hypothesis("cd")], [], [hypothesis("e", "cut"), hypothesis("too long")]
    shards = write_shard(tmp_path / "0", *first), write_shard(tmp_path / "1", *second)
    prefixes = tmp_path / "all", tmp_path / "all@2"
    assert join_translations(shards, prefixes, 5, 100, False, 5)["kept"] == 4
    counts = join_translations(shards, prefixes, 5, 100, True, 5)
    assert +counts == {"kept": 3, "empty": 4, "looping": 1, "cut": 1, "too_long": 1}
    assert list(read_lines(tmp_path / "all.txt")) == ["a", "", "cd", "", ""]
    assert [ids == [EOS] for ids in read_indexed(tmp_path / "all@2")] == [0, 1, 1, 1, 1]
    with pytest.raises(UserError, match="have 2 lines, for 5 sources"):
        join_translations(shards[:1], prefixes, 5, 100, True, 5)
    assert count_lines(tmp_path / "all") == 5


@pytest.mark.parametrize("lines", [4, 6])
def test_tables_of_another_length_are_not_joined(tmp_path, lines):
    parts = [np.ones((2, 3)), np.zeros((3, 3)), np.ones((0, 3))]
    join_tables(parts, tmp_path / "all.npy", 5)
    with pytest.raises(UserError, match=f"have 5 lines, for {lines} sources"):
        join_tables(parts, tmp_path / "all.npy", lines)
    assert np.load(tmp_path / "all.npy").tolist() == np.vstack(parts).tolist()


def test_a_pool_has_each_teachers_sound_candidates_with_their_scores(tmp_path):
    a, b = hypothesis("a"), hypothesis("b")
    files = [
        NBestFile("x", 3, write_shard(tmp_path / "x", [a, hypothesis("c", "cut"), a], [])),
        NBestFile("y", 2, write_shard(tmp_path / "y", [b, a], [b])),
    ]
    np.save(tmp_path / "sound.npy", -np.arange(10.0).reshape(2, 5))
    np.save(tmp_path / "unfit.npy", np.full((2, 5), np.nan))
    pools = read_pools(files, True, {name: tmp_path / f"{name}.npy" for name in ("sound", "unfit")})
    assert [[(x.source, x.teacher, x.text, x.count, x.scores) for x in pool] for pool in pools] == [
        [
            (0, "x", "a", 2, {"sound": 0}),
            (0, "y", "b", 1, {"sound": -3}),
            (0, "y", "a", 1, {"sound": -4}),
        ],
        [(1, "y", "b", 1, {"sound": -8})],
    ]


def test_m_is_the_mean_over_the_peers_that_gave_a_score():
    found = mean_of_peers([np.array([-1, -2, np.nan]), np.array([-3, np.nan, np.nan])])
    np.testing.assert_equal(found, [-2, -2, np.nan])


def test_a_file_teaches_the_sources_that_it_has_in_any_order(tmp_path):
    (tmp_path / "pairs.tsv").write_text(
        "de\ten\r\nKatze\tA  cat\r\n\tA dog\r\nHund\tA dog\r\nx\ty\r\n"
    )
    teacher = outside_teacher({"file": tmp_path / "pairs.tsv"})
    found = teacher.translate(["A dog", "A cow", "A cat", "A dog"], ("en", "de"), Hardware())
    assert found == ["Hund", "", "Katze", "Hund"]


def test_a_file_teacher_is_told_its_columns_and_only_then_has_another_key(tmp_path):
    (file := tmp_path / "pairs.csv").write_text("Source,MT,Post-edit\nA dog.,Ein Hunt.,Ein Hund.\n")
    plain, told = (outside_teacher({"file": file} | x) for x in ({}, {"columns": [1, "Post-edit"]}))
    with pytest.raises(UserError, match="takes `columns` and `sheet`"):
        plain.check(["A dog."], ("en", "de"))
    assert told.translate(["A dog."], ("en", "de"), Hardware()) == ["Ein Hund."]
    first, second = (x.job(file, file, HardwareFlags([], [])).settings for x in (plain, told))
    assert first == ["--teacher", "{}", "--files", "file"] != second


def taught(folder, pairs, sources):
    (folder / "pairs.tsv").write_text("en\tde\n" + "".join(f"{x}\t{y}\n" for x, y in pairs.items()))
    teacher = outside_teacher({"file": folder / "pairs.tsv"})
    return teacher.translate(sources, ("en", "de"), Hardware())


def test_a_file_teacher_finds_a_retyped_source_and_prefers_an_exact_one(tmp_path):
    pairs = {"It’s  a “cafe\u0301”.": "a", "Tom’s": "b", "Tom's": "c", "Aşa": "d"}
    found = taught(tmp_path, pairs, ['It\'s a "café".', "Tom's", "Tom’s", "Așa"])
    assert found == ["a", "c", "b", "d"]


@pytest.mark.parametrize(
    "sources",
    [
        ("Take 1.5 mg daily.", "Take 15 mg daily."),
        ("Take 1,500 mg.", "Take 1.500 mg."),
        ("-5 degrees", "5 degrees"),
        ("It rose by 5%.", "It rose by 5."),
        ("Add 1/2 cup.", "Add 12 cup."),
        ("Rooms 1 2", "Rooms 12"),
        ("10² m", "102 m"),
        ("Set it to 5 mW.", "Set it to 5 MW."),
        ("Tell US.", "Tell us."),
        ("He is here?", "He is here."),
        ("No, thanks.", "No thanks."),
        ("We're", "Were"),
    ],
)
def test_a_file_teacher_never_gives_the_translation_of_a_similar_source(tmp_path, sources, capsys):
    for has, lacks in (sources, sources[::-1]):
        assert taught(tmp_path, {has: "Satz"}, [lacks, has]) == ["", "Satz"]
        assert not capsys.readouterr().err
        assert taught(tmp_path, {has: "Satz"}, [lacks]) == [""]
        assert "differ from the run's in case, spacing or punctuation" in capsys.readouterr().err


def test_the_caller_says_which_teachers_are_outside_ones():
    files = [NBestFile("a", 2, Path("outside_teachers/a:b")), NBestFile("b", 1, Path("b"), True)]
    assert (words := nbest_flags(files))[::2] == ["--n-best", "--n-best", "--outside"]
    assert parse_nbest(words[1:4:2], words[5:]) == files


def test_logits_without_any_label_are_not_joined(tmp_path):
    np.save(none := tmp_path / "none.npy", np.full((2, 2), -np.inf))
    np.save(one := tmp_path / "one.npy", [[-np.inf, 0]])
    with pytest.raises(UserError, match=r"None of the 4 sources has a label.*lower learning rate"):
        join_logits([none, none], tmp_path / "all.npy", 4)
    assert not (tmp_path / "all.npy").exists()
    join_logits([none, one], tmp_path / "all.npy", 3)


def test_a_student_needs_one_teacher_with_a_label(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_json(Path("a.counts.json"), {"counts": {"kept": 0, "cut": 0, "too_long": 1200}})
    write_json(Path("b.counts.json"), {"counts": {"kept": 1}})
    Path("reverse").mkdir()
    Path("reverse/fault.txt").write_text("collapsed: it has 1 kinds of output\n")
    words = "tool", "require-labels", "--fault=reverse/fault.txt", "--student=rsl/one"
    rsl(*words, "a.counts.json", "b.counts.json")
    wanted = (
        "rsl/one would have no .*\n  a: 0 kept, 1,200 too long\nreverse has collapsed.*\n.*train"
    )
    with pytest.raises(UserError, match=wanted):
        rsl(*words, "a.counts.json")


@pytest.mark.parametrize("split", ["train", "mono"])
def test_a_file_teacher_with_swapped_columns_is_refused_before_any_work(tmp_path, split):
    config = write_config(tmp_path, outside_teachers={"vendor": {"file": "pairs.tsv"}})
    sources = (tmp_path / f"synthetic.{split}.en").read_text().splitlines()
    (tmp_path / "pairs.tsv").write_text("".join(f"Ein Hund.\t{line}\n" for line in sources))
    with pytest.raises(UserError, match="Swap its columns"):
        rsl("run", config, "--out", tmp_path / "run", "--dry-run")
