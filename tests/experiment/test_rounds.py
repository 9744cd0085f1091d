"""Sampled labels from a sample of the text, and the reverse model's part in a second round."""

import shutil

import numpy as np
import pytest
import torch
from experiments import resolved, steps_of, tuning_config, write_config

from rsl_fairseq import UserError
from rsl_fairseq.experiment.config.methods import Sizes
from rsl_fairseq.labels.pseudo_corpus import write_best_labels
from rsl_fairseq.text.dictionary import EOS
from rsl_fairseq.text.indexed import indexed_writer, read_indexed
from rsl_fairseq.text.readers.lines import read_lines


def test_one_model_gets_as_many_samples_as_a_committee(tmp_path):
    config = write_config(tmp_path, rounds={"pseudo_labels": "restricted_sampling"})
    methods = resolved(config, Sizes(100, 100, 0)).methods
    assert [methods[name].search.top_k for name in ("rsl", "self_training")] == [10, 20]
    for method in (methods["rsl"], methods["self_training"]):
        assert method.selector == "mbr" and len(method.models["one"].phases) == 1


@pytest.mark.slow
def test_a_larger_sample_holds_a_smaller_one(tmp_path, run_here):
    samples = []
    for size in (5, 12):
        run_here(write_config(tmp_path, data__mono_sample=size), tmp_path / "run", "prepare")
        samples.append(list(read_lines(tmp_path / "run/data/unlabelled.txt"))[101:])
    assert list(map(len, samples)) == [5, 12] and set(samples[0]) < set(samples[1])
    assert samples[0] != list(read_lines(tmp_path / "synthetic.mono.en"))[:5]


def test_the_best_label_is_the_usable_one_with_the_highest_logit(tmp_path):
    columns = {"a": [[5, EOS], [EOS], [5, EOS], [EOS]], "b": [[6, EOS]] * 3 + [[EOS]]}
    for name, lines in columns.items():
        with indexed_writer(tmp_path / name, 9) as append:
            for line in lines:
                append(line)
    np.save(logits := tmp_path / "logits.npy", [[1, 2], [9, 0], [-np.inf, -np.inf], [0, 0]])
    write_best_labels([tmp_path / name for name in columns], logits, tmp_path / "best", 9)
    assert list(read_indexed(tmp_path / "best")) == [[6, EOS], [6, EOS], [EOS], [EOS]]


def test_each_later_round_has_the_back_translations_of_its_own_reverse_model(tmp_path):
    changes = {"data__mono_target": "synthetic.train.de", "rounds__count": 3}
    steps = steps_of(resolved(write_config(tmp_path, **changes)))
    homes = ["reverse", "rsl/round_2/reverse", "rsl/round_3/reverse"]
    for number, home in enumerate(homes, 1):
        assert f"{home}/back_translations/beam.bin" in steps[f"rsl/round_{number}/one/train"].inputs
    last = steps[f"{homes[2]}/train"].inputs
    assert f"{homes[1]}/model.pt" in last and "rsl/round_2/pseudo/@best.bin" in last
    assert not any(name.startswith("continued/") and "reverse" in name for name in steps)
    with pytest.raises(UserError, match=r"reverse_updates: this needs .* several rounds"):
        resolved(write_config(tmp_path, **changes | {"rounds": {"reverse_updates": 5}}))


@pytest.mark.slow
def test_the_reverse_model_learns_from_sampled_labels(small_run, tmp_path, run_here):
    shutil.copy(small_run / "synthetic.train.de", tmp_path / "mono.de")
    training = {"max_updates": 200, "tokens_per_update": 300, "learning_rate": 0.02, "dropout": 0}
    sizes = [
        f"--{x}-{y}"
        for x in ("encoder", "decoder")
        for y in ("layers=1", "embed-dim=24", "ffn-embed-dim=48")
    ]
    method = {"models": ["one"], "pseudo_labels": "restricted_sampling", "top_k": 2}
    changes = {"data__mono_target": "mono.de", "data__mono_sample": 20, "data__test": {}}
    changes |= {"rounds__count": 2, "rounds__min_gain": -100}
    changes |= {"methods": {"bt_rsl": method | {"reverse_updates": 40}}}
    reverse = {"arch": "rsl_transformer_micro", "flags": sizes, "training": training}
    config = tuning_config(small_run, tmp_path, reverse_model=reverse, **changes)
    run_here(config, run := tmp_path / "run", "rounds")
    (first_phase,) = run.glob(f"bt_rsl/round_2/reverse/checkpoints/{'?' * 16}")
    task = torch.load(first_phase / "checkpoint_last.pt")["cfg"]["task"]
    assert (task["source_lang"], task["mono_target_subset"]) == ("de", "unlabelled")
    first, second = (
        list(read_lines(run / f"bt_rsl/round_1/pseudo/{x}.txt")) for x in ("two", "two@2")
    )
    assert first != second and len(first) == 320
    assert len(list(read_lines(run / "bt_rsl/round_2/reverse/back_translations/beam.txt"))) == 20
