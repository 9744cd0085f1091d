"""Learning from other pairs: related corpora, a parent, and the run for the opposite direction."""

import pytest
import torch
import yaml
from experiments import resolved, results_of, rsl, tuning_config, write_config

from rsl_fairseq import Translator, UserError
from rsl_fairseq.inference.conversion.transfer import transfer
from rsl_fairseq.text.dictionary import Dictionary, write_dictionary
from rsl_fairseq.text.readers.lines import read_lines

BRIEF = {"max_updates": 10, "tokens_per_update": 400}
BRIEF["flags"] = [
    f"--{x}-{y}" for x in ("encoder", "decoder") for y in ("layers=1", "embed-dim=24")
]


def related(folder):
    """English with a language that spells German backwards. Its first pairs are dev's."""
    english, german = (
        [*read_lines(folder / f"synthetic.dev.{x}"), *read_lines(folder / f"synthetic.train.{x}")]
        for x in ("en", "de")
    )
    english[13:] = (f"Yes, {line}" for line in english[13:])
    (folder / "other.en").write_text("".join(f"{line}\n" for line in english))
    (folder / "other.xx").write_text("".join(f"{line[::-1]}\n" for line in german))
    return {"languages": "en-xx", "source": "other.en", "target": "other.xx"}


@pytest.mark.slow
def test_a_related_corpus_is_cleaned_learned_first_and_is_monolingual_text(tmp_path, run_here):
    write_config(tmp_path)
    changes = {"data__related": [related(tmp_path)], "training": BRIEF, "rounds": {"count": 0}}
    changes["models"] = {"one": {"arch": "rsl_transformer_micro"}}
    run_here(write_config(tmp_path, **changes), run := tmp_path / "run", "base")
    kept = list(read_lines(run / "data/text/related.en-xx.en"))
    assert len(kept) > 90 and all(line.startswith("Yes, ") for line in kept)
    assert set(kept) < set(read_lines(run / "data/unlabelled.txt"))
    first, last = sorted(
        run.glob("base/one/checkpoints/*/checkpoint_last.pt"), key=lambda x: len(str(x))
    )
    tasks = [torch.load(path)["cfg"]["task"] for path in (first, last)]
    assert [task["other_pairs"] for task in tasks] == ["en:xx", None]
    rates = [torch.load(path)["cfg"]["optimization"]["lr"] for path in (first, last)]
    assert rates == [[0.006]] * 2
    assert "<rsl" not in Translator(run / "base/one").translate(["The dog sleeps."])[0]


@pytest.mark.parametrize(
    ("languages", "changes", "message"),
    [
        (["de-en"], {}, "de and en is no other pair"),
        (["en"], {}, "must be two languages"),
        (["en-xx", "xx-en"], {}, "in one direction only"),
        (["en-xx"], {"text__joint": False}, "needs a joint vocabulary"),
    ],
)
def test_related_corpora_that_cannot_be_used_are_refused(tmp_path, languages, changes, message):
    entries = [{"languages": each, "file": "a.tsv"} for each in languages]
    with pytest.raises(UserError, match=message):
        resolved(write_config(tmp_path, data__related=entries, **changes))


@pytest.mark.slow
def test_a_child_has_its_parents_weights_and_new_subwords_start_from_pieces(small_run, tmp_path):
    parent = small_run / "run/base/one"
    old = Dictionary(parent / "dict.en.txt").symbols
    word = next(x for x in old if x.startswith("▁") and len(x) > 4)
    write_dictionary(tmp_path / "dict.txt", [word, f"{word}e", "狗"])
    transfer(parent, [tmp_path / "dict.txt"] * 2, tmp_path / "child.pt")
    theirs, ours = (torch.load(x)["model"] for x in (parent / "model.pt", tmp_path / "child.pt"))
    table, inherited = (x["decoder.output_projection.weight"] for x in (ours, theirs))
    assert table[:5].allclose(inherited[[0, 1, 2, 3, old.index(word)]]) and len(table) == 7
    pieces = inherited[[old.index(word), old.index("e")]]
    assert torch.cosine_similarity(table[5], pieces.mean(0), 0) == pytest.approx(1)
    assert all(ours[name].equal(x) for name, x in theirs.items() if ".layers." in name)


@pytest.mark.slow
def test_one_member_can_have_a_parent_of_another_pair(small_run, tmp_path, run_here):
    files = [small_run / f"synthetic.train.{x}" for x in ("de", "en")]
    dev = [x for side in ("de", "en") for x in ("--dev", small_run / f"synthetic.dev.{side}")]
    config, parent = tmp_path / "child.yaml", small_run / "run/base/one"
    rsl(
        "init", *files, *dev, "--langs", "de-en", "--from", parent, "--out", config, "--updates", 10
    )
    settings = yaml.safe_load(config.read_text())
    assert [name for name, x in settings["models"].items() if "from" in x] == ["transformer"]
    settings |= {"models": {"child": settings["models"]["transformer"]}, "rounds": {"count": 0}}
    config.write_text(yaml.safe_dump(settings))
    started = run_here(config, run := tmp_path / "run", "base")
    assert started[-3:] == [f"base/child/{x}" for x in ("parent/transfer", "train", "calibrate")]
    assert (run / "data/dict.de.txt").read_text() != (parent / "dict.de.txt").read_text()
    assert torch.load(run / "base/child/model.pt")["model"]["encoder.norm.weight"].shape == (24,)


@pytest.mark.slow
@pytest.mark.thorough
def test_the_reverse_model_is_scored_and_starts_the_opposite_run(small_run, tmp_path, run_here):
    reverse = {"arch": "rsl_transformer_micro", "training": BRIEF | {"max_updates": 150}}
    changes = {"reverse_model": reverse, "data__mono_target": ["synthetic.mono.de"]}
    changes["methods"] = {"back_translation": {"models": ["one"]}}
    (tmp_path / "synthetic.mono.de").write_text("Der alte Hund sieht die Katze.\n")
    run_here(tuning_config(small_run, tmp_path, **changes), run := tmp_path / "run")
    assert [each["set"] for each in results_of(run)["reverse"]] == ["dev", "held_out"]
    assert "The other direction" in rsl("report", run)
    rsl("init", "--from", run / "reverse", "--out", tmp_path / "back.yaml")
    back = resolved(tmp_path / "back.yaml")
    assert (back.pair, back.reverse_model.folder) == (("de", "en"), run / "best")
    assert back.models["transformer"].folder == run / "reverse"
    dev = next(back.data.dev.corpus(back.pair).rows())
    assert list(dev[:2]) == [next(read_lines(tmp_path / f"synthetic.dev.{x}")) for x in back.pair]
