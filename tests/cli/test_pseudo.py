"""`rsl pseudo`, on text in the form that fairseq-generate prints. The example runs the real one."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from cli.plain_files import write_data_bin
from experiments import rsl

from rsl_fairseq import UserError
from rsl_fairseq.experiment.planning.revisions import REVISIONS
from rsl_fairseq.labels import pseudo_folder
from rsl_fairseq.labels.scorers import SCORERS
from rsl_fairseq.labels.scorers.scorer import Scorer
from rsl_fairseq.text.dictionary import EOS, Dictionary
from rsl_fairseq.text.indexed import indexed_writer, read_indexed


@pytest.fixture(autouse=True)
def _small_parts(monkeypatch, tmp_path):
    monkeypatch.setattr(pseudo_folder, "SHARD_LINES", 4)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data_bin(release_1, tmp_path):
    return write_data_bin(release_1, tmp_path / "data bin")


def lines_of(data, language, split="train"):
    return list(read_indexed(data / f"{split}.en-de.{language}"))


def shards(data, *ranks, split="train", count=3):
    """What each shard prints, given the ids of each source's best translation, second best..."""
    symbols, sources = Dictionary(data / "dict.en.txt").symbols, lines_of(data, "en", split)
    texts = ["2026-01-01 | INFO | fairseq_cli.generate | loading\n"] * count
    for line in sorted(range(len(sources)), key=lambda line: line % 2):
        source, *found = (" ".join(symbols[x] for x in y[line][:-1]) for y in (sources, *ranks))
        rest = "".join(f"H-{line}\t-1\t{x}\nD-{line}\t-1\t{x}\nP-{line}\t-1\n" for x in found)
        texts[line * count // len(sources)] += f"S-{line}\t{source}\n{rest}"
    return texts


def join(data, teacher, texts, *more, folder="pseudo", split="train"):
    files = [Path(f"shard_{at}") for at in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text)
    return rsl("pseudo", "join", data, folder, teacher, *files, "--subset", split, *more)


def printed_flags(*words):
    words = shlex.split(rsl("pseudo", *words))
    return dict(zip(words[::2], words[1::2], strict=True))


def committee(data, folder="pseudo", split="train"):
    """`a` and `c` give the references, and `b` those of other lines."""
    right = lines_of(data, "de", split)
    for name, lines in {"a": right, "b": right[1:] + right[:1], "c": right}.items():
        join(data, name, shards(data, lines, split=split), folder=folder, split=split)


def test_sources_are_the_bitexts_and_then_the_usable_lines_of_the_files(data_bin):
    wanted = [[*ids[:-1], *ids] for ids in lines_of(data_bin, "en", "valid")]
    pieces = Dictionary(data_bin / "dict.en.txt").pieces
    text = [" ".join(pieces(ids)) for ids in wanted]
    Path("mono").write_text("\n".join(["", *text, " ".join(text * 9)]))
    Path("raw").write_text("The dog helps my cat.")
    with pytest.raises(UserError, match="100% of the tokens in raw"):
        rsl("pseudo", "sources", data_bin, "mono", "raw")
    assert "8 kept, 1 empty, 1 too long" in rsl("pseudo", "sources", data_bin, "mono")
    assert lines_of(data_bin, "en", "unlabelled") == lines_of(data_bin, "en") + wanted
    with pytest.raises(UserError, match="is there already"):
        rsl("pseudo", "sources", data_bin)


def test_sources_lack_the_lines_of_every_valid_and_test_split(data_bin):
    dictionary = Dictionary(data_bin / "dict.en.txt")
    valid = lines_of(data_bin, "en", "valid")
    first, second, other = ([*ids[:-1], *ids] for ids in valid[:3])
    for name, ids in {"test.en-de.en": first, "test1.de-en.en": second}.items():
        with indexed_writer(data_bin / name, 1000) as append:
            append(ids)
    text = [" ".join(dictionary.pieces(ids)) for ids in (*valid, first, second, other)]
    without_stop = text[0].removesuffix(" .")
    assert without_stop != text[0]
    Path("mono").write_text("\n".join([*text, without_stop]))
    assert "1 kept, 11 in valid or test" in rsl("pseudo", "sources", data_bin, "mono")
    assert lines_of(data_bin, "en", "unlabelled") == [*lines_of(data_bin, "en"), other]


@pytest.mark.parametrize("private", ["data bin", "data bin/train.en-de.en.bin", "shard_0", None])
def test_labels_are_as_private_as_the_inputs(data_bin, tmp_path, private, monkeypatch):
    texts, real = shards(data_bin, lines_of(data_bin, "de")), Path.stat

    def stat_with_open_parents(path, **options):  # pytest's own folders are private.
        return real(Path("/") if path in (tmp_path, *tmp_path.parents) else path, **options)

    monkeypatch.setattr(Path, "stat", stat_with_open_parents)
    Path("shard_0").touch()
    if private:
        Path(private).chmod(0o700)
    join(data_bin, "a", texts)
    rsl("pseudo", "select", data_bin, "pseudo", "--workers", 1)
    open_to_others = {bool(path.stat().st_mode & 0o044) for path in Path("pseudo").rglob("*")}
    assert open_to_others == {not private}
    Path("shard_0").write_text("")
    rsl("pseudo", "sources", data_bin, "shard_0")
    assert bool((data_bin / "unlabelled.en-de.en.bin").stat().st_mode & 0o044) == (not private)


def test_shards_are_joined_in_the_corpus_order_and_flawed_lines_are_emptied(data_bin, release_1):
    best, second = lines_of(data_bin, "de"), lines_of(data_bin, "de")[::-1]
    best[2], best[5] = [*best[2][:1] * 5, EOS], [*range(300, 340), EOS]
    told = join(data_bin, "a", shards(data_bin, best, second)[::-1], "--max-len-b", 40)
    assert "20 kept, 1 cut, 1 looping" in told
    assert list(read_indexed(Path("pseudo/a@2"))) == second
    assert list(read_indexed(Path("pseudo/a"))) == [*best[:2], [EOS], *best[3:5], [EOS], *best[6:]]
    first = Path("pseudo/a.txt").read_text().splitlines()[0]
    assert first in (release_1 / "synthetic.train.de").read_text().splitlines()
    assert printed_flags("select", data_bin, "pseudo", "--workers", 1)["--teachers"] == "a,a@2"

    assert "11 kept" in join(data_bin, "a", shards(data_bin, best), "--no-filter")
    assert not [*Path("pseudo").glob("a@2*"), *Path("pseudo").glob("scores/*")]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda a, b, c: [a, c], "4 of 11 sources .* from S-4 to S-7. A shard is missing"),
        (lambda a, b, c: [a, b, c, b], "S-4 is repeated: it is in shard_1 and in shard_3"),
        (lambda a, b, c: [a, b[:-3], c], "shard_1 is cut short"),
        (lambda a, b, c: [a, b[: b.index("S-5")], c], "shard_1 has gaps"),
        (lambda a, b, c: [a, b[: b.rindex("H-7")], c], "shard_1 has 1 H- lines for S-7, not 2"),
        (lambda *all: [re.sub(r"(?m)^(H-.*\t).*", r"\1", x) for x in all], "0 kept, 22 empty"),
        (lambda a, b, c: [a, "", c], "shard_1 has no S- and H- lines"),
        (lambda a, b, c: [a, b, c.replace("-10\t", "-11\t")], "another corpus: it has S-11"),
        (lambda a, b, c: [a, b, c.replace("S-9\t", "S-9\t▁The ")], "another corpus: its S-9"),
        (lambda a, b, c: [a, b.replace(" ", "").replace("▁", " "), c], "--post-process"),
        (lambda a, b, c: [a, b.replace("\t-1\t", "\t-1\tzebra "), c], "another dictionary"),
    ],
)
def test_bad_shards_are_refused_and_earlier_work_stays(data_bin, damage, message):
    texts = shards(data_bin, *[lines_of(data_bin, "de")] * 2)
    join(data_bin, "a", texts)
    before = {x: x.read_bytes() for x in Path("pseudo").rglob("*") if x.is_file()}
    with pytest.raises(UserError, match=message):
        join(data_bin, "a", damage(*texts))
    assert before == {x: x.read_bytes() for x in Path("pseudo").rglob("*") if x.is_file()}


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_consensus_outvotes_a_teacher_in_the_columns_that_are_printed(data_bin, workers):
    committee(data_bin)
    found = printed_flags("select", data_bin, "pseudo", "--teachers", "b,c,a", "--workers", workers)
    logits = np.load(found["--teacher-logits"])
    assert (found["--teachers"], logits.shape) == ("b,c,a", (11, 3))
    assert (logits[:, 0] < logits[:, 1]).all() and (logits[:, 1] == logits[:, 2]).all()


def test_only_parts_whose_translations_changed_are_selected_again(data_bin, monkeypatch):
    committee(data_bin)
    rsl("pseudo", "select", data_bin, "pseudo", "--workers", 1)
    *lines, last = lines_of(data_bin, "de")
    join(data_bin, "c", shards(data_bin, [*lines, last[2:]]))
    done, select = [], pseudo_folder.select_shard
    monkeypatch.setattr(
        pseudo_folder, "select_shard", lambda *job: (done.append(job[-1]), select(*job))
    )
    rsl("pseudo", "select", data_bin, "pseudo", "--workers", 1)
    assert [path.name.partition(".")[0] for path in done] == ["2"]
    monkeypatch.setitem(REVISIONS, "select", REVISIONS["select"] + 1)
    rsl("pseudo", "select", data_bin, "pseudo", "--workers", 1)
    assert [path.name.partition(".")[0] for path in done] == ["2", "0", "1", "2"]


def test_a_scorer_of_the_table_is_fitted_on_dev_and_chooses(data_bin, monkeypatch):
    committee(data_bin)
    committee(data_bin, "dev", "valid")
    sides = (lines_of(data_bin, x) + lines_of(data_bin, x, "valid") for x in ("en", "de"))
    right = list(zip(*sides, strict=True))

    class Oracle(Scorer):
        def score(self, pairs):
            return [(source.ids, each.ids) in right for source, each in pairs]

    monkeypatch.setitem(SCORERS, "oracle", Oracle)
    more = "--scorer=oracle", "--dev=dev", "--teachers=b,a", "--workers=1"
    found = printed_flags("select", data_bin, "pseudo", "--selector=rerank", *more)
    assert np.load(found["--teacher-logits"]).argmax(1).tolist() == [1] * 11


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("select --teachers a,d", "no teacher d, only a, b, c"),
        ("select --selector best", "none of random, consensus"),
        ("select --selector rerank --dev pseudo", "needs --scorer"),
        ("select --selector rerank --dev pseudo --scorer a.pt", "no checkpoint a.pt.*numbers"),
        ("select --dev pseudo", "has no use for --dev"),
        ("select --fp16", "need a --scorer"),
        ("join a@2 shard_0 --subset train", "A teacher's name"),
        ("join d shard_0", "has no split unlabelled"),
        ("join d shard_*.txt --subset train", "is no file"),
        ("score d model.pt", "no teacher d"),
    ],
)
def test_bad_options_are_refused(data_bin, words, message):
    committee(data_bin)
    with pytest.raises(UserError, match=message):
        rsl("pseudo", words.split()[0], data_bin, "pseudo", *words.split()[1:])


def test_translations_of_other_sources_are_refused(data_bin):
    committee(data_bin)
    with indexed_writer(data_bin / "train.en-de.en", 1000) as append:
        for ids in lines_of(data_bin, "en")[::-1]:
            append(ids)
    with pytest.raises(UserError, match="pseudo/a translates another corpus"):
        rsl("pseudo", "select", data_bin, "pseudo")


@pytest.mark.slow
def test_peer_scores_are_the_peers_mean_log_probability_in_nats(data_bin, release_1):
    from toys import token_scores

    from rsl_fairseq.inference.hardware import Hardware
    from rsl_fairseq.inference.loading import load_model, load_task

    sources, own = lines_of(data_bin, "en"), lines_of(data_bin, "de")
    own[6] = [EOS]
    join(data_bin, "a", shards(data_bin, own, own[::-1]))
    peers = [release_1 / f"run/base/{name}/model.pt" for name in ("one", "two")]
    found = printed_flags("score", data_bin, "pseudo", "a", *peers, "--cpu")
    models = (load_model(peer, load_task(peer.parent), Hardware()) for peer in peers)
    wanted = np.mean([[x.sum().item() for x in token_scores(y, sources, own)] for y in models], 0)
    wanted[6] = np.nan
    np.testing.assert_allclose(np.load(found["--peer-scores"]), wanted, atol=1e-3)


@pytest.mark.slow
def test_the_reranker_is_fitted_on_dev_and_its_scorer_breaks_ties(data_bin, release_1):
    committee(data_bin)
    committee(data_bin, "dev", "valid")
    more = "--scorer", release_1 / "run/base/one/model.pt", "--dev", "dev", "--teachers", "b,a"
    found = printed_flags("select", data_bin, "pseudo", "--selector=rerank", "--workers=1", *more)
    assert np.load(found["--teacher-logits"]).argmax(1).tolist() == [1] * 11
