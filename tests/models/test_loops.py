"""The rule against loops: by examples, against its slow twin, and inside the search."""

import random
import re
from argparse import Namespace
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from toys import (
    DIRECTIONS,
    STEPWISE,
    make_batch,
    make_model,
    make_task,
    printed,
    random_lines,
    run_fairseq,
    token_scores,
    training_arguments,
)

from rsl_fairseq.models.search import beam_search
from rsl_fairseq.models.search.candidates import sampled_candidates
from rsl_fairseq.text.dictionary import EOS, PAD, SPECIALS
from rsl_fairseq.text.loops import LoopGuard, LoopRule, is_looping

WHO = "die Weltgesundheitsorganisation"
RIGHT = [
    ("Ha ha ha!", "ha ha ha ha!"),
    ("No, no, NO, no!", "Nein, nein, nein, nein, nein!"),
    ("哈哈哈", "ha ha ha"),
    ("Children play.", "anak anak bermain main"),
    ("WHO says that WHO is right.", f"{WHO} sagt, dass {WHO} recht hat"),
    ("WHO, not WHO, but WHO's", f"{WHO}, nicht {WHO}, sondern {WHO}"),
    ("政府说政府会帮政府", "so the government says the government will help the government"),
    (
        "Krankenversicherung, Lebensversicherung, Autoversicherung",
        "health insurance policy, life insurance policy, car insurance policy",
    ),
    ("It is late. " * 5, "Es ist schon sehr spät. " * 5),
    ("A billion...", "100 mal 10000000 oder 1 000 000 000 . . ."),
    ("1,000,000,000", "1000000000"),
    ("1000000000000", "1.000.000.000.000"),
    ("Oh 😀😀😀😀😀😀😀😀😀", "Ach 😀😀😀😀😀😀😀😀😀"),
    ("1,000,000,000,000,000", "1 000 000 000 000 000"),
    ("Score: 0 0 0 0 0 0", "Stand: 0 0 0 0 0 0"),
    ("Index" + "." * 40, "Inhalt" + "." * 40),
    ("Shipping", "Schifffahrt"),
    (
        "A car, then a car, and at last a car",
        "Ein Fahrzeug, dann ein Fahrzeug, zuletzt ein Fahrzeug",
    ),
]
LOOPS = [
    ("A man.", "Ein Mann Mann Mann"),
    ("The dog, the cat and the hen", "Der Hund und die und die und die Katze"),
    ("Ha ha ha!", "ha " * 6),
    (
        "A boy in a group.",
        "Er sitzt in einer Gruppe, isst in einer Gruppe, ruht in einer Gruppe aus",
    ),
    (
        "The end of the road by the sea in the north",
        "Das Ende der Straße, das Ende der Straße am Meer und das Ende der Straße im Norden",
    ),
    ("Events of folk tales", "Ereignisse und Ereignisse wie Ereignisse der Märchen"),
    ("Animals", "Tiere: Hunde, Hunde, Hunde"),
    ("Safety", "Sicherheitsheitsheitsheit"),
    ("About 12,000", "1" + "0" * 8),
    ("15 metres", "11 " * 6),
]
SPLITS = {
    "characters": lambda text: list(f" {text}".replace(" ", "▁")),
    "words": lambda text: [x.replace(" ", "▁") for x in re.findall(r" ?\w{1,5}| ?\S", f" {text}")],
    "bpe": lambda text: re.sub(r"(\S)(?=\S)", r"\1@@ ", text).split(),
}


def guard_for(rule, sources, arrays=np):
    tables = (np.asarray(x, np.float32) for x in (rule.lengths, rule.repeats(sources)))
    return LoopGuard(arrays, *map(arrays.asarray, tables))


def is_denied(source, target):
    symbols = [*SPECIALS, *dict.fromkeys(source + target)]
    source, target = ([*map(symbols.index, pieces), EOS] for pieces in (source, target))
    guard = guard_for(LoopRule(symbols, symbols), [[PAD, *source]])
    steps = pairwise(target)
    return any(new in guard.advance(np.array([0]), np.array([last])) for last, new in steps)


@pytest.mark.parametrize(("source", "target"), RIGHT)
def test_text_that_rightly_repeats_can_be_written_in_any_subwords(source, target):
    assert not any(is_denied(split(source), split(target)) for split in SPLITS.values())


@pytest.mark.parametrize(("source", "target"), LOOPS)
def test_a_loop_cannot_be_written(source, target):
    assert is_denied(SPLITS["characters"](source), SPLITS["characters"](target))
    assert is_denied(SPLITS["bpe"](source), SPLITS["bpe"](f"{target}."))


@pytest.mark.parametrize(
    ("translation", "references", "loops"),
    [
        ("in der Stadt, in der Nacht", ["nachts in der Stadt"], False),
        ("In der Stadt in der Nacht in der Stadt", ["nachts in der Stadt"], True),
        ("in der Stadt in der Nacht in der Stadt", ["nachts", "in der Stadt in der Nacht"], False),
        ("政府说政府会帮政府", ["政府会帮忙"], True),
        ("", [""], False),
    ],
)
def test_a_finished_translation_is_judged_by_its_references(translation, references, loops):
    assert is_looping(translation, references) == loops


def test_a_source_can_always_be_copied():
    draws, words = random.Random(0), ["la", "a", "no,", "international", "0", "!!!", "dog"]
    for _ in range(100):
        text = " ".join(draws.choices(words[: draws.randint(1, 7)], k=draws.randint(1, 20)))
        assert not is_denied(*[SPLITS["words"](text)] * 2), text


def ends_in_a_loop(ids, lengths, repeats):
    """The slow twin."""

    def length(part):
        return sum(lengths[token] for token in part)

    for period in range(1, len(ids)):
        start = len(ids)
        while start > period and ids[start - 1] == ids[start - 1 - period]:
            start -= 1
        if length(ids[start:]) >= max(length(ids[-period:]) * repeats.in_a_row - 2, 40):
            return True
    size = next((n for n in range(1, len(ids)) if length(ids[-n:]) >= 100), len(ids))
    phrases = Counter(tuple(ids[at : at + size]) for at in range(len(ids)))
    return phrases[tuple(ids[-size:])] > repeats.anywhere


@pytest.mark.parametrize("arrays", [np, torch])
def test_the_guard_denies_what_its_slow_twin_does_while_beams_are_reordered(arrays):
    symbols = [*SPECIALS, "▁a", "▁longer", "s", "0", "▁international"]
    rule, draws = LoopRule(symbols, symbols), random.Random(1)
    sources = [[4, EOS], [4, 4, 4, EOS], [4, 5, 4, 8, 4, EOS]] * 4
    guard, beams = guard_for(rule, sources, arrays), [([], x) for x in rule.repeats(sources)]
    allowed, denials = [range(4, 9)] * len(beams), 0
    for _ in range(30):
        rows = [at if draws.random() < 0.9 else draws.randrange(12) for at in range(12)]
        tokens = [draws.choice(allowed[row]) for row in rows]
        beams = [([*beams[x][0], y], beams[x][1]) for x, y in zip(rows, tokens, strict=True)]
        denied = guard.advance(arrays.asarray(rows), arrays.asarray(tokens)).tolist()
        allowed = [[token for token in range(4, 9) if token not in row] for row in denied]
        assert allowed == [
            [token for token in range(4, 9) if not ends_in_a_loop([*ids, token], rule.lengths, x)]
            for ids, x in beams
        ]
        denials += sum(5 - len(row) for row in allowed)
    assert denials > 100


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(
    ("members", "options"),
    [(1, {}), (3, {}), (1, {"beam": 1}), (1, {"sampling": True, "sampling_topk": 2})],
)
def test_the_search_writes_no_loop_and_true_scores(direction, members, options, monkeypatch):
    monkeypatch.setitem(beam_search.STEPS_BETWEEN_CHECKS, "cpu", members)
    task, sources = make_task(), [[5] * 5 + [EOS], *random_lines(7)]
    models = [make_model(family, direction, task) for family in STEPWISE[:members]]
    rule = LoopRule(task.src_dict.symbols, task.tgt_dict.symbols)

    def search(**more):
        flags = {"beam": 3, "max_len_a": 2, "max_len_b": 6, "per_sentence_length_limit": True}
        generator = task.build_generator(models, Namespace(**flags | options | more))
        return generator.generate(models, make_batch(sources, sources, left_pad=True))

    def count_loops(results):
        count = 0
        for row, repeats in zip(results, rule.repeats(sources), strict=True):
            for ids in (each["tokens"].tolist()[:-1] for each in row):
                ids = ids if direction == "l2r" else ids[::-1]
                prefixes = (ids[:end] for end in range(1, len(ids) + 1))
                count += any(ends_in_a_loop(prefix, rule.lengths, repeats) for prefix in prefixes)
        return count

    results = search()
    assert count_loops(results) == 0 < count_loops(search(allow_loops=True))
    if members == 1:
        best = [row[0] for row in results]
        wanted = token_scores(models[0], sources, [each["tokens"].tolist() for each in best])
        assert_close([each["positional_scores"] for each in best], wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_the_command_prevents_loops_unless_its_flag_asks_for_fairseqs_output(copy_data, tmp_path):
    run_fairseq("train", copy_data, *training_arguments(tmp_path, "rsl_transformer_micro", 1))
    usual = "--path", tmp_path / "checkpoint_last.pt", "--gen-subset", "valid", "--max-len-b", 9
    default, allowed, fairseqs = (
        printed(run_fairseq("generate", copy_data, *usual, "--min-len", 8, *more), "H")
        for more in (
            (),
            ("--task", "rsl_translation", "--allow-loops"),
            ("--model-overrides", "{'search': 'fairseq'}"),
        )
    )
    assert default != allowed == fairseqs


@pytest.mark.parametrize("top_k", [-1, 2])
def test_sampling_goes_on_beside_a_beam_that_has_no_token_left(top_k):
    """An ended beam writes EOS until the rule forbids that, and the length limit all else."""
    log_probs = torch.tensor([[[-torch.inf] * 3, [-torch.inf, 0, -torch.inf]]])
    found = sampled_candidates(log_probs, torch.tensor([[-torch.inf, -1]]), 2, top_k, -1)
    assert found.scores.tolist() == [[-torch.inf, -1]] and found.tokens[0, 1] == 1
