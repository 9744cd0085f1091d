"""The edits and other pairs of a mixture, on languages whose alignment is known."""

import pickle
import random
import re
from collections import Counter

import numpy as np
import pytest
import torch
from fairseq.data import Dictionary
from toys import write_indexed

from rsl_fairseq.text.dictionary import EOS
from rsl_fairseq.text.placeholders import PLACEHOLDERS
from rsl_fairseq.training.data.names import NameMaker
from rsl_fairseq.training.data.word_links import WordLinker
from rsl_fairseq.training.data.words import WordEditor
from rsl_fairseq.training.task import RSLTranslationTask
from rsl_fairseq.training.task_config import RSLTranslationConfig

PAIRS, WORDS = 200, 30


def dictionary_of(*symbols):
    dictionary = Dictionary()
    for symbol in symbols:
        dictionary.add_symbol(symbol)
    return dictionary


# The source word sN has the translation tN, which ends in a second subword. Word order is reversed.
SUBWORDS = [*(f"▁{side}{number}" for side in "st" for number in range(WORDS)), "x", "."]
DICTIONARY = dictionary_of(*SUBWORDS, *PLACEHOLDERS)


def sentences(seed):
    draws = random.Random(seed)
    return [draws.sample(range(WORDS), draws.randint(2, 7)) for _ in range(PAIRS)]


def source_ids(words):
    return [*(DICTIONARY.index(f"▁s{word}") for word in words), DICTIONARY.index("."), EOS]


def target_ids(words):
    pieces = [piece for word in reversed(words) for piece in (f"▁t{word}", "x")]
    return [*map(DICTIONARY.index, [*pieces, "."]), EOS]


PARTS = [[(source_ids(x), target_ids(x)) for x in sentences(seed)] for seed in range(3)]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edits")
    names = [
        ("train.x-y.x", "train.x-y.y"),
        ("unlabelled.x-y.x", "me"),
        ("back", "mono_target.x-y.y"),
    ]
    for files, pairs in zip(names, PARTS, strict=True):
        for name, lines in zip(files, zip(*pairs, strict=True), strict=True):
            write_indexed(folder / name, lines)
    write_indexed(folder / "peer", [y if at % 5 else [EOS] for at, (_, y) in enumerate(PARTS[1])])
    np.save(folder / "m.npy", -np.arange(1.0, PAIRS + 1))

    def load(dictionary=DICTIONARY, synthetic=False, **settings):
        if synthetic:
            settings |= {"pseudo_data": str(folder), "teachers": "me,peer", "student": "me"}
            settings |= {"own_outputs": "reverse_kl", "peer_scores": str(folder / "m.npy")}
            settings |= {"back_translations": str(folder / "back"), "back_translation_tag": True}
        usual = {"seed": 1, "train_subset": "train", "dataset_impl": "mmap", "update_freq": [1]}
        cfg = RSLTranslationConfig(
            data=str(folder), source_lang="x", target_lang="y", **usual | settings
        )
        task = RSLTranslationTask(cfg, dictionary, dictionary)
        task.load_dataset("train")
        return task

    return load


def epoch_of(task, epoch=1):
    mixture = task.dataset("train")
    mixture.set_epoch(epoch)
    return [mixture[index] for index in mixture.ordered_indices()]


def as_lists(rows):
    return [(row.id, row.source.tolist(), row.target.tolist()) for row in rows]


def split_sentences(line):
    ends = [at + 1 for at, token in enumerate(line) if token == DICTIONARY.index(".")]
    assert line[ends[-1] :] == [EOS]
    return [[*line[start:end], EOS] for start, end in zip([0, *ends], ends, strict=False)]


@pytest.mark.parametrize("share", [0.3, 1])
def test_that_share_of_pairs_is_joined_with_one_or_two_others(load, share):
    task, counts = load(join_share=share), Counter()
    for epoch in range(1, 6):
        rows = epoch_of(task, epoch)
        assert sorted(row.id for row in rows) == list(range(PAIRS))
        counts.update(len(split_sentences(row.source.tolist())) for row in rows)
    found = [counts[number] / counts.total() for number in (1, 2, 3)]
    assert found == pytest.approx([1 - share, share / 2, share / 2], abs=0.05)


def test_joined_pairs_stay_aligned_and_within_their_part_and_own_rows_stay_whole(load):
    rows = epoch_of(load(join_share=1, synthetic=True))
    for row in rows:
        part, line = divmod(row.id, PAIRS)
        source = row.source.tolist()
        if part == 2:
            assert source.pop(0) == DICTIONARY.bos()
        pairs = list(zip(*map(split_sentences, (source, row.target.tolist())), strict=True))
        assert pairs[0] == PARTS[part][line] and all(pair in PARTS[part] for pair in pairs)
        assert row.pseudo == (part == 1)
        assert row.peer_score is None or (len(pairs), row.peer_score) == (1, -1 - line)
    assert sum(row.peer_score is not None for row in rows) > PAIRS / 2


def test_each_repeat_of_a_pair_in_an_epoch_is_drawn_anew(load):
    rows = as_lists(epoch_of(load(join_share=1, corpus_weights=f"{PAIRS}:3")))
    assert len(set(map(str, rows))) > 2.9 * PAIRS


def test_a_joined_row_has_the_joined_paraphrases(load):
    for row in epoch_of(load(join_share=1, augmentation="swap", paraphrases_per_pair=2)):
        assert [sorted(x.tolist()) for x in row.paraphrases] == [sorted(row.source.tolist())] * 2


@pytest.mark.parametrize("positions", [(10, 16), (30, 20), (14, 40)])
def test_edited_rows_keep_to_the_positions_and_to_max_tokens_and_none_is_lost(load, positions):
    task, ids = load(join_share=1, span_share=1, synthetic=True), []
    batches = task.get_batch_iterator(task.dataset("train"), max_tokens=80, max_positions=positions)
    for batch in batches.next_epoch_itr():
        sides = batch["net_input"]["src_tokens"], batch["target"]
        assert all(
            x.size(1) <= y and x.numel() <= 80 for x, y in zip(sides, positions, strict=True)
        )
        ids += batch["id"].tolist()
    assert sorted(ids) == list(range(3 * PAIRS))


def test_edits_depend_on_seed_and_epoch_alone_and_a_worker_makes_the_same(load):
    settings = {"join_share": 0.5, "span_share": 0.5, "synthetic": True}
    task = load(**settings)
    first, third = as_lists(epoch_of(task, 1)), as_lists(epoch_of(task, 3))
    assert as_lists(epoch_of(load(**settings), 3)) == third != first
    assert as_lists(epoch_of(load(**settings, seed=2), 3)) != third
    indices = task.dataset("train").ordered_indices()
    worker = pickle.loads(pickle.dumps(task.dataset("train")))
    assert as_lists(worker[index] for index in indices) == third


def spelled(line):
    return "".join(DICTIONARY[token] for token in line.tolist()[:-1])


@pytest.mark.parametrize("join_share", [0, 1])
def test_placeholders_mark_the_same_words_on_both_sides(load, join_share):
    kinds = Counter()
    for row in epoch_of(load(span_share=1, join_share=join_share)):
        source, target = spelled(row.source), spelled(row.target)
        symbols = re.findall("<.*?>", source)
        assert sorted(set(symbols)) == sorted(symbols) == sorted(re.findall("<.*?>", target))
        for name, inside in re.findall(r"<(rsl:g\d)>(.*?)</\1>", source):
            theirs = re.search(f"<{name}>(.*?)</{name}>", target)[1]
            assert re.fullmatch(r"(▁s\d+\.?)*▁s\d+", inside)
            left, right = re.findall(r"s(\d+)", inside), re.findall(r"t(\d+)x", theirs)
            # A word that a joined row has twice is not linked, and may be inside on one side only.
            assert {left[0], left[-1]} <= set(right) if join_share else left == right[::-1]
            kinds[inside.count("▁")] += 1
        kinds["standalone"] += source.count("<rsl:x")
        for ours, theirs in zip(source.split("."), target.split("."), strict=True):
            words = [re.findall(r"<rsl:x\d>|▁s\d+|▁t\d+x", side) for side in (ours, theirs)]
            assert [re.sub(r"▁s(\d+)", r"▁t\1x", word) for word in words[0]] == words[1][::-1]
    assert set(kinds) == {"standalone", 1, 2, 3} and kinds.total() > PAIRS
    assert kinds["standalone"] / kinds.total() == pytest.approx(1 / 3, abs=0.08)


def test_a_marked_row_has_no_paraphrases_and_an_own_row_no_marks(load):
    rows = epoch_of(load(span_share=0.5, synthetic=True, augmentation="swap"))
    marked = [row for row in rows if "<rsl:" in spelled(row.target)]
    assert {(row.paraphrases, row.peer_score) for row in marked} == {((None,), None)}
    assert len(marked) / sum(x.peer_score is None for x in rows) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    ("subwords", "wanted"),
    [
        ("▁A ▁ 7 ▁( ba ll ) ▁- ▁क ा", [("a", 0, 1), ("7", 1, 3), ("ball", 4, 6), ("का", 8, 10)]),
        ("A ba@@ ll@@ . !", [("a", 0, 1), ("ball", 1, 3)]),
    ],
)
def test_a_word_ends_before_its_punctuation(subwords, wanted):
    symbols = subwords.split()
    assert WordEditor(symbols).find(torch.arange(len(symbols) + 1)) == wanted


def test_only_an_unambiguous_match_is_a_link():
    seen = [(["dog"], ["hund"]), (["a"], ["ein"])] * 3 + [(["rare"], ["selten"])]
    source, target = ["a", "rare", "dog", "a", "bob"], ["bob", "ein", "hund", "selten"]
    assert WordLinker(seen).links(source, target) == {2: 2, 4: 0}
    assert WordLinker([([], [])]).links(source, target) == {4: 0}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"join_share": 50}, "--join-share must be from 0 to 1, not 50"),
        ({"span_share": -0.1}, "--span-share must be from 0 to 1"),
        ({"span_share": 0.1, "dictionary": dictionary_of(*SUBWORDS)}, "<rsl:x0> is missing"),
    ],
)
def test_an_edit_that_cannot_be_made_is_refused(load, settings, message):
    with pytest.raises(ValueError, match=message):
        load(**settings)


@pytest.fixture(scope="module")
def spelled_task(tmp_path_factory):
    """The source word `▁ s s N` has the translation `▁ t t N`, and every letter is a subword."""
    folder, letters = tmp_path_factory.mktemp("names"), "abcdefghijklmnopqrstuvwxyz"
    dictionary = dictionary_of(
        "▁", *letters, *letters.upper(), *"0123456789ж", "<rsl:x:z>", "<rsl:y:x>"
    )

    def ids(words, stem):
        text = "".join(f"▁{stem}{letters[word % 26]}" for word in words)
        return [*map(dictionary.index, text), EOS]

    for name, stem, seed, times in [
        *[("x-y.x", "sss", 0, 1), ("x-y.y", "ttt", 0, 1), ("x-z.x", "sss", 1, 32)],
        *[("x-z.z", "жжж", 1, 32)],
    ]:
        write_indexed(folder / f"train.{name}", [ids(x, stem) for x in sentences(seed)] * times)

    def load(**settings):
        usual = {"seed": 1, "train_subset": "train", "dataset_impl": "mmap", "update_freq": [1]}
        cfg = RSLTranslationConfig(
            data=str(folder), source_lang="x", target_lang="y", **usual | settings
        )
        task = RSLTranslationTask(cfg, dictionary, dictionary)
        task.load_dataset("train")
        rows = epoch_of(task)
        return [
            tuple("".join(dictionary[x] for x in line.tolist()[:-1]) for line in row[1:3])
            for row in rows
        ]

    return load


def test_a_made_up_name_replaces_a_word_and_its_translation(spelled_task):
    pairs, names = spelled_task(copy_share=0.5), []
    for source, target in pairs:
        assert source.replace("▁sss", "▁ttt") == target
        assert source.startswith("▁sss")
        names += re.findall(r"▁([A-Z]\w+|\d+)", source)
    assert len(names) / PAIRS == pytest.approx(0.5, abs=0.1)
    assert len(set(names)) > 0.9 * len(names) and any(map(str.isdigit, names))


def test_between_two_scripts_only_numbers_are_made_up():
    maker, draws = NameMaker({"dog", "cat"}, {"狗", "猫"}), random.Random(0)
    assert all(maker(draws).isdigit() for _ in range(50))


@pytest.mark.parametrize(
    ("symbols", "wanted"),
    [
        ("▁ ▁A ▁An n a <0xC3> <0xA9> ▁b", "▁An n <0xC3> <0xA9> a"),
        ("An@@ A@@ n@@ n é@@ a a@@", "An@@ n@@ é@@ a"),
        ("▁ ▁An n a", None),
    ],
)
def test_a_name_is_spelled_in_the_longest_subwords(symbols, wanted):
    ids = WordEditor(symbols.split()).spell("Annéa")
    assert (ids and " ".join(symbols.split()[each] for each in ids)) == wanted


def test_other_pairs_are_tagged_and_come_by_the_fifth_root_of_their_size(spelled_task):
    pairs = spelled_task(other_pairs="x:z,y:x")
    kinds = Counter((re.match("(<.*>)?▁(.)", x).groups(), y[1]) for x, y in pairs)
    assert kinds.pop((("<rsl:x:z>", "s"), "ж")) == pytest.approx(2 * PAIRS, rel=0.05)
    assert kinds == {((None, "s"), "t"): PAIRS, (("<rsl:y:x>", "t"), "s"): PAIRS}
    with pytest.raises(ValueError, match="needs the tag <rsl:z:x>"):
        spelled_task(other_pairs="z:x")
