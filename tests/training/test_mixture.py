import pickle
from collections import Counter

import numpy as np
import pytest
from torch.testing import assert_close
from toys import make_task, random_lines, write_indexed

from rsl_fairseq.text.dictionary import EOS, PAD
from rsl_fairseq.training.task import RSLTranslationTask
from rsl_fairseq.training.task_config import Augmentation, RSLTranslationConfig

REAL, SOURCES = 40, 300
BITEXT = {"pseudo_data": None, "teachers": ""}
TEACHERS = {"a": [4, EOS], "b": [5, 5, EOS], "c": [6, 6, 6, EOS]}


@pytest.fixture
def load(tmp_path):
    for language in "xy":
        write_indexed(tmp_path / f"train.x-y.{language}", random_lines(REAL))
    write_indexed(tmp_path / "unlabelled.x-y.x", random_lines(SOURCES, seed=1))
    for name, line in TEACHERS.items():
        write_indexed(tmp_path / name, [line] * SOURCES)
    write_indexed(tmp_path / "short", [[4, EOS]] * (SOURCES - 1))
    np.save(tmp_path / "m.npy", -np.arange(SOURCES) - 1e-9)
    write_indexed(tmp_path / "gaps", [[7, EOS], [EOS]] * (SOURCES // 2))
    write_indexed(tmp_path / "mono_target.x-y.y", random_lines(SOURCES, seed=2))

    def load(**settings):
        usual = {"teachers": "a,b,c", "student": "b", "seed": 1, "train_subset": "train"}
        if settings.get("own_outputs") == "reverse_kl":
            usual["peer_scores"] = str(tmp_path / "m.npy")
        if "b" not in settings.get("teachers", "b").split(","):
            usual["student"] = None
        cfg = RSLTranslationConfig(
            data=str(tmp_path),
            source_lang="x",
            target_lang="y",
            dataset_impl="mmap",
            update_freq=[1],
            **usual | {"pseudo_data": str(tmp_path)} | settings,
        )
        task = RSLTranslationTask(cfg, *[make_task().tgt_dict] * 2)
        task.load_dataset("train")
        return task

    return load


def epoch_of(task, epoch):
    mixture = task.dataset("train")
    mixture.set_epoch(epoch)
    return [mixture[index] for index in mixture.ordered_indices()]


def drawn(rows):
    return [(row.id, row.target.tolist()) for row in rows]


@pytest.mark.parametrize("ratio", [0, 0.1, 1, 2.5])
def test_an_epoch_has_each_source_once_and_real_pairs_by_the_ratio(load, ratio):
    rows = epoch_of(load(real_per_pseudo=ratio), 1)
    assert sorted(row.id for row in rows if row.pseudo) == list(range(REAL, REAL + SOURCES))
    real = Counter(row.id for row in rows if not row.pseudo)
    assert real.total() == round(ratio * SOURCES)
    assert max(real[i] for i in range(REAL)) - min(real[i] for i in range(REAL)) <= 1


def test_teachers_are_drawn_evenly_and_sizes_follow(load):
    task, counts = load(), Counter()
    for epoch in range(1, 11):
        for row in epoch_of(task, epoch):
            assert task.dataset("train").size(row.id) == (len(row.source), len(row.target))
            counts[len(row.target)] += row.pseudo
    assert [counts[length] for length in (2, 3, 4)] == pytest.approx([1000] * 3, rel=0.1)


def test_draws_depend_on_seed_and_epoch_alone(load):
    task = load()
    first, third = drawn(epoch_of(task, 1)), drawn(epoch_of(task, 3))
    assert drawn(epoch_of(load(), 3)) == third != first
    assert drawn(epoch_of(load(seed=2), 3)) != third


def test_teachers_are_drawn_by_the_softmax_of_their_logits(load, tmp_path):
    np.save(tmp_path / "logits.npy", np.log([[0.6, 0.2, 0.2]] * SOURCES))
    task = load(teacher_logits=str(tmp_path / "logits.npy"), own_outputs="drop")
    rows = [row for epoch in range(1, 11) for row in epoch_of(task, epoch) if row.pseudo]
    counts = Counter(len(row.target) for row in rows)
    assert counts == pytest.approx({2: 2250, 4: 750}, rel=0.1)


@pytest.mark.parametrize(("teachers", "count"), [("gaps", SOURCES // 2), ("gaps,a", SOURCES)])
def test_a_dropped_translation_is_never_drawn(load, teachers, count):
    rows = [row for row in epoch_of(load(teachers=teachers), 1) if row.pseudo]
    assert len(rows) == count and min(len(row.target) for row in rows) == 2


def test_an_unselected_label_is_never_drawn_and_a_source_with_none_is_left_out(load, tmp_path):
    selected = [[0, -np.inf, -np.inf], [-np.inf, -9, -np.inf], [-np.inf] * 3, [-np.inf, -np.inf, 0]]
    np.save(tmp_path / "logits.npy", np.float32(selected * (SOURCES // 4)))
    task = load(teachers="a,b,gaps", teacher_logits=str(tmp_path / "logits.npy"))
    wanted = [(REAL + at, TEACHERS["ab"[at % 4]]) for at in range(SOURCES) if at % 4 < 2]
    assert sorted(drawn(row for row in epoch_of(task, 1) if row.pseudo)) == wanted


def test_a_logit_that_is_no_number_is_refused(load, tmp_path):
    np.save(tmp_path / "logits.npy", [[0, np.nan, 0]] * SOURCES)
    with pytest.raises(ValueError, match="holds NaN"):
        load(teacher_logits=str(tmp_path / "logits.npy"))


@pytest.mark.parametrize(("teachers", "count"), [("b", SOURCES // 2), ("a,b", SOURCES)])
def test_an_own_row_without_a_peer_score_is_never_drawn(load, tmp_path, teachers, count):
    np.save(tmp_path / "m.npy", [-1, np.nan] * (SOURCES // 2))
    rows = [x for x in epoch_of(load(teachers=teachers, own_outputs="reverse_kl"), 1) if x.pseudo]
    assert len(rows) == count
    assert {(x.id % 2, x.peer_score) for x in rows if len(x.target) == 3} == {(0, -1)}


def test_further_ranks_of_the_student_are_dropped_with_it(load, tmp_path):
    for name in ("a@2", "bb"):
        write_indexed(tmp_path / name, [[4, EOS]] * SOURCES)
    assert load(teachers="a,a@2,b,b@2,b@10,bb", own_outputs="drop").teachers == ["a", "a@2", "bb"]


def test_mono_lines_counts_beyond_the_bitexts_sources(load):
    assert sum(row.pseudo for row in epoch_of(load(mono_lines=7), 1)) == REAL + 7


def test_back_translations_are_tagged_and_keep_their_targets(load, tmp_path):
    task = load(back_translations=str(tmp_path / "gaps"), back_translation_tag=True)
    rows = sorted(row for row in epoch_of(task, 1) if row.id >= REAL + SOURCES)
    assert [row.target.tolist() for row in rows] == random_lines(SOURCES, seed=2)[::2]
    assert all(row.source.tolist() == [0, 7, EOS] for row in rows)


@pytest.mark.parametrize("augmentation", ["word_dropout", "swap"])
def test_fresh_paraphrases_are_new_each_epoch_and_the_same_on_resuming(load, augmentation):
    def paraphrases(epoch):
        rows = epoch_of(load(augmentation=augmentation, paraphrases_per_pair=2), epoch)
        for row in rows:
            assert all(Counter(x.tolist()) <= Counter(row.source.tolist()) for x in row.paraphrases)
        return {row.id: [each.tolist() for each in row.paraphrases] for row in rows}

    assert paraphrases(2) == paraphrases(2) != paraphrases(3)


def test_stored_paraphrases_stay_with_their_sources_and_rejected_ones_are_masked(load, tmp_path):
    for split, count in {"train": REAL, "unlabelled": SOURCES}.items():
        lines = ([[4 + at % 30, EOS], [EOS]] for at in range(count))
        write_indexed(tmp_path / "more" / split, [line for pair in lines for line in pair])
    task = load(paraphrase_data=str(tmp_path / "more"), paraphrases_per_pair=2)
    batch = task.dataset("train").collater(rows := epoch_of(task, 1))
    wanted = [4 + (row.id - REAL * row.pseudo) % 30 for row in rows]
    assert batch["paraphrases"][: len(rows), -2].tolist() == wanted
    assert batch["kept"].tolist() == [[True] * len(rows), [False] * len(rows)]


@pytest.mark.parametrize("own_outputs", ["reverse_kl", "imitate", "drop"])
def test_own_outputs(load, own_outputs):
    task = load(own_outputs=own_outputs)
    rows = [row for row in epoch_of(task, 1) if row.pseudo]
    own = [index for index, row in enumerate(rows) if row.target.tolist() == TEACHERS["b"]]
    assert bool(own) == (own_outputs != "drop")
    batch = task.dataset("train").collater(rows)
    scored = own if own_outputs == "reverse_kl" else []
    assert batch["own_rows"].tolist() == scored
    assert batch["peer_scores"].tolist() == [REAL - rows[index].id - 1e-9 for index in scored]


@pytest.mark.parametrize(
    "method",
    [
        {"own_outputs": "reverse_kl"},
        {"augmentation": "swap"},
        {"augmentation": "word_dropout", "paraphrases_as_pairs": True},
        {"paraphrase_data": "more"},
        {"back_translations": "a", "back_translation_tag": True, "back_translation_noise": True},
    ],
    ids=lambda method: next(iter(method)),
)
def test_a_loader_worker_gets_the_same_rows_and_no_copy_of_a_file(
    load, tmp_path, monkeypatch, method
):
    monkeypatch.chdir(tmp_path)
    np.save("logits.npy", np.random.default_rng(0).normal(size=(SOURCES, 3)))
    for split, count in {"train": REAL, "unlabelled": SOURCES}.items():
        write_indexed(tmp_path / "more" / split, random_lines(count, seed=3))
    if "augmentation" in method:  # As fairseq gives it: an enum that cannot be pickled.
        method = method | {"augmentation": Augmentation(method["augmentation"])}
    task = load(teacher_logits="logits.npy", **method)
    rows, mixture = epoch_of(task, 2), task.dataset("train")
    arrays = []  # All that numpy hands over as raw memory.
    sent = pickle.dumps(mixture, 5, buffer_callback=arrays.append)
    assert [each.raw().nbytes for each in arrays] == [SOURCES]  # the teacher of each source
    assert np.load("m.npy").tobytes() not in sent and np.load("logits.npy").tobytes() not in sent
    worker = pickle.loads(sent, buffers=arrays)
    assert_close(worker.collater([worker[row.id] for row in rows]), mixture.collater(rows))


def test_batches_hold_the_whole_epoch_and_no_rank_gets_a_dummy(load):
    task, ids = load(), []
    for rank in range(7):
        options = {"max_tokens": 200, "required_batch_size_multiple": 8, "num_shards": 7}
        batches = task.get_batch_iterator(task.dataset("train"), shard_id=rank, **options)
        for batch in batches.next_epoch_itr():
            assert batch["ntokens"] == batch["target"].ne(PAD).sum() > 0
            ids += batch["id"].tolist()
    assert sorted(ids) == sorted(row.id for row in epoch_of(task, 1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"teachers": "a,short"}, "short has 299 lines but unlabelled.x-y.x has 300"),
        ({"teachers": "a,absent"}, "no binarized data at .*absent"),
        ({"teachers": ""}, "--teachers"),
        ({"own_outputs": "reverse_kl", "student": "d"}, "--student needs to be one of --teachers"),
        ({"student": "d"}, "--student needs to be one of --teachers"),
        ({"own_outputs": "drop", "student": "d"}, "--student needs to be one of --teachers"),
        ({"own_outputs": "reverse_kl", "peer_scores": None}, "--own-outputs needs --peer-scores"),
        ({"peers": "a.pt"}, "--peers needs --own-outputs reverse_kl"),
        ({"own_outputs": "reverse_kl", "peers": "a.pt"}, "either --peer-scores or --peers"),
        ({"peer_scores": "m.npy"}, "--peer-scores needs --own-outputs reverse_kl"),
        (BITEXT | {"teacher_logits": "l.npy"}, "--teacher-logits needs --pseudo-data"),
        (BITEXT | {"mono_lines": 0}, "--mono-lines needs --pseudo-data"),
        (BITEXT | {"pseudo_subset": "more"}, "--pseudo-subset needs --pseudo-data"),
        (BITEXT | {"real_per_pseudo": 1.0}, "--real-per-pseudo needs --pseudo-data or"),
        ({"real_per_pseudo": -1.0}, "cannot be negative"),
        ({"back_translation_tag": True}, "tag needs --back-translations"),
        ({"back_translation_noise": True}, "noise needs --back-translations"),
        ({"augmentation": "swap", "word_dropout": 0.1}, "needs --augmentation word_dropout"),
        ({"augmentation": "swap", "paraphrase_data": "more"}, "not both"),
        ({"paraphrases_per_pair": 2}, "pair needs --augmentation or --paraphrase-data"),
        ({"paraphrases_as_pairs": True}, "pairs needs --augmentation or --paraphrase-data"),
        ({"load_alignments": True}, "--load-alignments needs fairseq's own task"),
        ({"required_seq_len_multiple": 8}, "multiple needs fairseq's own task"),
        ({"own_outputs": "drop", "student": None}, "--student"),
    ],
)
def test_bad_data_and_flags_that_cannot_act_are_refused(load, settings, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        load(**settings)


def test_a_corpus_comes_as_often_as_its_weight_says(load):
    data, halves = load(**BITEXT, corpus_weights="10:3,20:0.5,0:2,10:1.5").dataset("train"), set()
    for epoch in (1, 2):
        data.set_epoch(epoch)
        counts = np.bincount(data.ordered_indices(), minlength=REAL).tolist()
        assert counts[:10] == [3] * 10 and sorted(counts[10:30]) == [0] * 10 + [1] * 10
        assert sorted(counts[30:]) == [1] * 5 + [2] * 5
        halves.add(tuple(counts[10:30]))
    assert len(halves) == 2
    mixed = load(corpus_weights="10:9,30:1", real_per_pseudo=0.8).dataset("train").ordered_indices()
    assert ((mixed < 10).sum(), (mixed < REAL).sum()) == (180, 240)


@pytest.mark.parametrize(
    ("flag", "message"), [("39:1", "counts 39"), ("40:0", "above 0"), ("40", "like")]
)
def test_weights_that_do_not_fit_the_bitext_are_refused(load, flag, message):
    with pytest.raises(ValueError, match=message):
        load(**BITEXT, corpus_weights=flag)
