import pytest
import torch
from fairseq import checkpoint_utils
from fairseq.data import LanguagePairDataset
from toys import make_task, printed, random_lines, run_fairseq

from rsl_fairseq.compat.batching import LosslessBatches
from rsl_fairseq.compat.sharding import chosen_shard
from rsl_fairseq.inference.conversion.exporting import write_stock
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.loading import load_model, load_task

LINES = random_lines(17)
OURS = "--task", "rsl_translation"


def lines_of(index, count):
    task = make_task()
    LosslessBatches.install(task).shard = index, count
    data = LanguagePairDataset([*map(torch.tensor, LINES)], [*map(len, LINES)], task.src_dict)
    found = {}
    for batch in task.get_batch_iterator(data, max_tokens=20, num_shards=1).next_epoch_itr():
        rows = (row[row != task.src_dict.pad()] for row in batch["net_input"]["src_tokens"])
        found |= {int(number): row.tolist() for number, row in zip(batch["id"], rows, strict=True)}
    return sorted(found.items())


@pytest.mark.parametrize("count", [1, 3, 7, 17])
def test_shards_are_the_lines_in_order_under_their_own_numbers(count):
    shards = [lines_of(index, count) for index in range(count)]
    assert [line for shard in shards for line in shard] == list(enumerate(LINES))
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


def test_more_shards_than_lines_are_refused():
    with pytest.raises(ValueError, match="17 lines are too few for 18 shards"):
        lines_of(0, 18)


@pytest.mark.parametrize(("index", "count"), [(2, 2), (1, 1), (-1, 8)])
def test_an_impossible_shard_is_refused(index, count):
    with pytest.raises(ValueError, match=f"no shard {index} of {count}"):
        chosen_shard(index, count)


def generate(release_1, *flags, program="generate"):
    model = "--path", release_1 / "run/base/one/model.pt", "--cpu"
    data = "-s", "en", "-t", "de", "--gen-subset", "valid", "--max-len-b", 3
    return run_fairseq(program, release_1 / "run/data", *model, *data, *flags, stdin="a\n")


@pytest.mark.parametrize(
    "flags",
    [
        ("--num-shards", 2, "--shard-id", 1),
        (*OURS, "--num-shards", 2, "--shard-id", 1),
        (*OURS, "--num-shards", 2, "--shard-id", 1, "--score-reference"),
    ],
)
def test_the_command_prints_one_shard_with_the_corpus_ids(release_1, flags):
    output = generate(release_1, *flags)
    assert sorted(printed(output, "H")) == sorted(printed(output, "T")) == list(range(10, 20))


def test_our_task_shards_for_fairseqs_own_models_too(release_1, tmp_path):
    folder = release_1 / "run/base/one"
    model = load_model(folder / "model.pt", load_task(folder), Hardware())
    write_stock(model, tmp_path / "stock.pt", "en", "de")
    output = generate(release_1, "--path", tmp_path / "stock.pt", *OURS, "--num-shards", 4)
    assert sorted(printed(output, "H")) == list(range(5))


def test_standard_input_is_not_sharded_in_silence(release_1):
    with pytest.raises(ValueError, match="Standard input cannot be sharded"):
        generate(release_1, "--num-shards", 2, program="interactive")


def test_a_task_from_a_checkpoint_without_these_settings_has_every_line(release_1):
    _, cfg, task = checkpoint_utils.load_model_ensemble_and_task(
        [str(release_1 / "run/base/one/model.pt")], {"data": str(release_1 / "run/data")}
    )
    task.load_dataset("valid", task_cfg=cfg.task)
    batches = task.get_batch_iterator(task.dataset("valid"), max_tokens=500).next_epoch_itr()
    assert sum(batch["nsentences"] for batch in batches) == 20
