"""Our search against fairseq's generator, on untrained models, whose beams are at their wildest."""

from argparse import Namespace
from collections import Counter

import pytest
import torch
from torch.testing import assert_close
from toys import (
    DIRECTIONS,
    STEPWISE,
    make_batch,
    make_ending_likely,
    make_model,
    make_task,
    random_lines,
    token_scores,
)

from rsl_fairseq.inference import scoring
from rsl_fairseq.inference.scoring import score_translations
from rsl_fairseq.models.families import FAMILIES
from rsl_fairseq.models.search import beam_search
from rsl_fairseq.models.search.candidates import best_candidates, sampled_candidates
from rsl_fairseq.text.dictionary import EOS

SOURCES = random_lines(24)


def generate(task, models, fast=True, sources=SOURCES, **options):
    generator = task.build_generator(
        models, Namespace(**{"max_len_b": 12, "allow_loops": True} | options)
    )
    assert generator.search is not None
    if not fast:
        generator.search = None
    return generator.generate(models, make_batch(sources, sources, left_pad=True))


def assert_same_search(task, models, **options):
    for model in models:
        model.decoder.output_projection.register_forward_hook(make_ending_likely)
    ours, theirs = (generate(task, models, fast, **options) for fast in (True, False))
    for key in ("tokens", "score", "positional_scores"):
        found, wanted = ([[h[key] for h in row] for row in each] for each in (ours, theirs))
        assert_close(found, wanted, rtol=1e-4, atol=1e-4)
    return ours


@pytest.mark.parametrize("family", STEPWISE)
@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("size", [12, 211])
def test_all_hypotheses_equal_fairseqs(family, direction, size):
    task = make_task(size)
    model = make_model(family, direction, task)
    results = assert_same_search(task, [model], sources=random_lines(24, size=size))
    assert len({len(each["tokens"]) for row in results for each in row}) > 2


@pytest.mark.parametrize(
    "options",
    [
        {"beam": 1},
        {"beam": 2, "lenpen": 0.3, "max_len_b": 40},
        {"beam": 9, "lenpen": 2.0},
        {"unnormalized": True, "unkpen": 3.0},
        {"min_len": 4, "temperature": 0.7},
        {"max_len_a": 0.5, "max_len_b": 1},
    ],
)
def test_options_equal_fairseqs(options):
    task = make_task(14)
    model = make_model("rsl_transformer", task=task)
    assert_same_search(task, [model], sources=random_lines(24, size=14), **options)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_an_ensemble_equals_fairseqs(direction):
    task = make_task()
    assert_same_search(task, [make_model(family, direction, task) for family in STEPWISE])


def test_looking_for_finished_sentences_rarely_as_on_a_gpu_changes_nothing(monkeypatch):
    monkeypatch.setitem(beam_search.STEPS_BETWEEN_CHECKS, "cpu", 4)
    task = make_task(12)
    model = make_model("rsl_dynamicconv", task=task)
    assert_same_search(task, [model], sources=random_lines(24, size=12), max_len_b=30)


def test_a_batch_that_exhausts_memory_is_split(monkeypatch):
    task, whole_search = make_task(), beam_search.Search._search

    def search_in_little_memory(self, source, *limits):
        if len(source) > 5:
            raise torch.cuda.OutOfMemoryError
        return whole_search(self, source, *limits)

    monkeypatch.setattr(beam_search.Search, "_search", search_in_little_memory)
    assert_same_search(task, [make_model("rsl_transformer", task=task)])


@pytest.mark.parametrize("size", [3, 50, 211, 2000, 2003])
def test_grouped_top_k_equals_top_k(size):
    log_probs, scores = torch.randn(30, 5, size), torch.randn(30, 5)
    log_probs[:10, :, -1] += 4  # The last token is in an incomplete row of the groups.
    best, places = (log_probs + scores[..., None]).flatten(1).topk(10)
    assert_close(
        tuple(best_candidates(log_probs, scores, 10)), (best, places // size, places % size)
    )


@pytest.mark.parametrize(
    ("top_k", "top_p", "wanted"),
    [(-1, -1, [0.2, 0.5, 0.3]), (2, -1, [0, 0.625, 0.375]), (-1, 0.6, [0, 0.625, 0.375])],
)
def test_sampling_frequencies(top_k, top_p, wanted):
    log_probs = torch.tensor([0.2, 0.5, 0.3]).log().expand(2000, 1, 3)
    drawn = sampled_candidates(log_probs, torch.zeros(2000, 1), 3, top_k, top_p)
    counts = Counter(drawn.tokens.flatten().tolist())
    assert [counts[token] / 6000 for token in range(3)] == pytest.approx(wanted, abs=0.02)


@pytest.mark.parametrize("family", STEPWISE)
@pytest.mark.parametrize("sampling", [True, False])
def test_hypotheses_carry_their_scores_in_reading_order(family, sampling):
    task = make_task()
    model = make_model(family, "r2l", task)
    results = generate(task, [model], sampling=sampling, beam=3)
    for source, row in zip(SOURCES, results, strict=True):
        targets = [each["tokens"].tolist() for each in row]
        assert len(row) == 3 and all(line.index(EOS) == len(line) - 1 for line in targets)
        wanted = token_scores(model, [source] * 3, targets)
        assert_close([each["positional_scores"] for each in row], wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [{"no_repeat_ngram_size": 2}, {"diverse_beam_groups": 5}, {"print_alignment": "hard"}],
)
def test_other_options_go_to_fairseqs_generator(options):
    task = make_task()
    model = make_model("rsl_transformer", task=task)
    assert task.build_generator([model], Namespace(**options)).search is None


def test_a_prefix_goes_to_fairseqs_generator():
    task = make_task()
    model, batch = make_model("rsl_transformer", task=task), make_batch(SOURCES, SOURCES)
    generator = task.build_generator([model], Namespace(max_len_b=5))
    results = generator.generate([model], batch, prefix_tokens=batch["target"][:, :1])
    assert [row[0]["tokens"][0] for row in results] == [line[0] for line in SOURCES]


@pytest.mark.parametrize("family", STEPWISE)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_scores_stay_close(family, dtype):
    task = make_task()
    model = make_model(family, task=task)
    best = [row[0] for row in generate(task, [model.to(dtype)], sources=SOURCES[:4])]
    wanted = token_scores(model.float(), SOURCES[:4], [each["tokens"].tolist() for each in best])
    assert_close([each["positional_scores"] for each in best], wanted, rtol=0, atol=0.15)


def test_a_diverged_model_is_an_error():
    task = make_task()
    model = make_model("rsl_transformer", task=task)
    model.decoder.output_projection.weight.detach().fill_(torch.nan)
    with pytest.raises(ValueError, match="diverged"):
        generate(task, [model])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_peer_scores_equal_the_plain_ones(family, direction):
    model = make_model(family, direction).double()
    pool = [*random_lines(9, seed=5, longest=6, size=6), [EOS]]  # They share starts and ends.
    counts = torch.randint(1, 8, [len(SOURCES)]).tolist()
    rows = [[pool[index] for index in torch.randint(10, [count])] for count in counts]
    wanted = [
        [scores.sum() for scores in token_scores(model, [source] * len(row), row)]
        + [torch.nan] * (max(counts) - len(row))
        for source, row in zip(SOURCES, rows, strict=True)
    ]
    found = score_translations(model, SOURCES, rows, max_tokens=60)
    assert_close(torch.from_numpy(found), torch.tensor(wanted, dtype=torch.float64), equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_certain_translation_scores_zero_and_never_more(dtype):
    model = make_model("rsl_transformer")
    model.decoder.norm.bias.detach().fill_(1)
    model.decoder.output_projection.weight.detach()[EOS] += 3  # Its logit is about 100.
    sources = random_lines(300)  # More than one chunk.
    scores = score_translations(model.to(dtype), sources, [[[EOS]]] * 300, max_tokens=9999)
    assert -1e-6 < scores.min() <= scores.max() <= 0


def test_peer_scores_do_not_depend_on_the_size_of_a_chunk(monkeypatch):
    model, rows = make_model("rsl_transformer"), [random_lines(3, seed) for seed in range(24)]
    wanted = score_translations(model, SOURCES, rows, max_tokens=200)
    monkeypatch.setattr(scoring, "chunk_rows", lambda _: 7)
    assert score_translations(model, SOURCES, rows, 200) == pytest.approx(wanted, rel=1e-5)


def test_diverse_beam_search_does_not_depend_on_the_sentences_ids():
    task = make_task()
    model, batch = make_model("rsl_transformer", task=task), make_batch(SOURCES, SOURCES)
    generator = task.build_generator([model], Namespace(beam=4, diverse_beam_groups=2, max_len_b=5))
    first, later = (generator.generate([model], batch | {"id": batch["id"] + n}) for n in (0, 999))
    assert_close([row[1]["tokens"] for row in later], [row[1]["tokens"] for row in first])


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("rsl_transformer", {}),
        ("rsl_hybrid_rnmt", {"sampling": True}),
        ("rsl_convs2s", {}),
        ("rsl_transformer", {"no_repeat_ngram_size": 3}),
    ],
)
@pytest.mark.parametrize("per_sentence", [True, False])
def test_the_length_limit_is_the_sentences_own_only_on_request(family, options, per_sentence):
    task, sources = make_task(), SOURCES[:6]
    model = make_model(family, "r2l", task)
    model.decoder.output_projection.register_forward_hook(
        lambda _layer, _features, logits: logits.index_fill(-1, torch.tensor(EOS), -30)
    )
    limit = {"max_len_a": 1.5, "max_len_b": 1, "per_sentence_length_limit": per_sentence}
    generator = task.build_generator([model], Namespace(beam=2, **limit, **options))
    results = generator.generate([model], make_batch(sources, sources, left_pad=True))
    lengths = [len(x if per_sentence else max(sources, key=len)) for x in sources]
    found = [[len(each["tokens"]) - 1 for each in row] for row in results]
    assert found == [[int(1.5 * length + 1)] * 2 for length in lengths]


@pytest.mark.parametrize("family", ["rsl_transformer", "rsl_convs2s"])
@pytest.mark.parametrize("ratio", [0.7, 3])
def test_a_model_that_would_stop_at_once_writes_the_minimum_length(family, ratio):
    task, sources = make_task(), SOURCES[:6]
    model = make_model(family, "r2l", task)
    model.decoder.output_projection.register_forward_hook(
        lambda _layer, _features, logits: logits.index_fill(-1, torch.tensor(EOS), 30)
    )
    flags = Namespace(beam=2, max_len_a=1, max_len_b=2, min_length_ratio=ratio)
    batch = make_batch(sources, sources, left_pad=True)
    results = task.build_generator([model], flags).generate([model], batch)
    wanted = [max(1, min(int(ratio * (len(x) - 1)), len(x) + 2)) for x in sources]
    assert [len(row[0]["tokens"]) - 1 for row in results] == wanted
    assert len(set(wanted)) > 1


def test_limits_for_each_sentence_give_what_fairseq_gives_for_each_alone():
    task = make_task(14)
    model = make_model("rsl_transformer", task=task)
    limit = {"max_len_a": 0.5, "max_len_b": 1, "per_sentence_length_limit": True}
    assert_same_search(task, [model], sources=random_lines(24, size=14), **limit)
