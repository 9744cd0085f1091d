"""Each of fairseq's flags for translation acts, or is refused at the start with the reason."""

import shutil

import pytest
import torch
from fairseq.logging import metrics
from torch.testing import assert_close
from toys import make_batch, make_model, make_task, printed, random_lines, run_fairseq
from toys import training_arguments as training

from rsl_fairseq.compat.idle_flags import DECODING, TRAINING
from rsl_fairseq.inference.checkpoints import LAST
from rsl_fairseq.text.dictionary import PAD
from rsl_fairseq.training.criterions.reciprocal import ReciprocalConfig, ReciprocalCriterion

OURS = "--task", "rsl_translation", "--criterion", "reciprocal", "--cpu"
SEARCH = "--gen-subset", "valid", "--max-len-b", 6, "--cpu"


def train(data, folder, *flags):
    arguments = *training(folder, "rsl_transformer_micro", 2), "--dropout", 0.1, *OURS, *flags
    run_fairseq("train", data, *arguments)
    return torch.load(folder / LAST)


@pytest.fixture(scope="module")
def plain(copy_data, tmp_path_factory):
    """A checkpoint, and its scores for the valid set, with none of the flags."""
    folder = tmp_path_factory.mktemp("plain")
    train(copy_data, folder)
    output = run_fairseq("generate", copy_data, "--path", folder / LAST, *SEARCH)
    return folder / LAST, printed(output, "P")


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "--sentence-avg",
        "--batch-size 8",
        "--curriculum 1",
        "--truncate-source --max-source-positions 4",
        "--update-freq 2,1",
    ],
)
def test_a_training_flag_acts(plain, copy_data, tmp_path, flags):
    state, usual = train(copy_data, tmp_path, *flags.split()), torch.load(plain[0])
    ratio = state["extra_state"]["val_loss"] / usual["extra_state"]["val_loss"]
    assert ratio > 2 if "--sentence-avg" in flags else ratio != 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "--match-source-len",
        "--prefix-size 1",
        "--diversity-rate 0.5",
        "--retain-dropout",
        "--memory-efficient-fp16",
        "--truncate-source --max-source-positions 3",
    ],
)
def test_a_decoding_flag_acts(plain, copy_data, flags):
    output = run_fairseq("generate", copy_data, "--path", plain[0], *SEARCH, *flags.split())
    assert printed(output, "P").keys() == plain[1].keys() and printed(output, "P") != plain[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "flags", "message"),
    [
        ("train", "--bf16", "Use --bf16-autocast"),
        ("train", "--num-shards 2", "Use --distributed-world-size"),
        ("train", "--num-batch-buckets 2", "pads batches for a TPU"),
        ("generate", "--constraints", "needs fairseq-interactive"),
        ("generate", "--nbest 9", "needs a --beam of at least"),
        ("generate", "--lm-weight 0.5", "needs --lm-path"),
        ("generate", "--print-step", "non-autoregressive"),
        ("interactive", "--replace-unk", "--replace-unk cannot be used here"),
    ],
)
def test_a_flag_that_cannot_act_is_refused(plain, copy_data, tmp_path, program, flags, message):
    with pytest.raises(ValueError, match=message):
        if program == "train":
            train(copy_data, tmp_path, *flags.split())
        run_fairseq(program, copy_data, "--path", plain[0], *SEARCH, *flags.split())


def test_the_tables_name_real_settings_with_fairseqs_defaults(plain):
    cfg, rows = torch.load(plain[0])["cfg"], TRAINING + DECODING
    assert [cfg[section][name] for section, name, _, _ in rows] == [row[2] for row in rows]


def test_a_required_gpu_is_not_replaced_by_the_cpu(copy_data, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match="torch sees no GPU"):
        train(copy_data, tmp_path, "--require-gpu")


def test_accuracy_is_the_share_of_targets_that_rank_first():
    model, lines = make_model("rsl_transformer", "r2l", dropout=0.5), random_lines(70)
    batch = make_batch(lines, lines)
    correct = model(**batch["net_input"])[0].argmax(2).eq(batch["target"]) & batch["target"].ne(PAD)
    criterion = ReciprocalCriterion(ReciprocalConfig(report_accuracy=True), make_task())
    with metrics.aggregate(new_root=True) as logged:
        criterion.reduce_metrics([criterion(model.train(), batch)[2]])
    assert correct.any() and model.training
    wanted = 100 * correct.sum().item() / batch["ntokens"]
    assert_close(logged.get_smoothed_values()["accuracy"], wanted, rtol=0, atol=1e-3)


@pytest.mark.slow
def test_dictionaries_that_fairseq_padded_to_a_multiple_of_8(copy_data, tmp_path):
    data = shutil.copytree(copy_data, tmp_path / "data")
    for path in data.glob("dict.*"):
        path.write_text(path.read_text() + "".join(f"madeupword{n:04} 0\n" for n in range(8)))
    flags = "--criterion", "consistency", "--augmentation", "swap", "--max-update", 30
    state = train(data, tmp_path, *flags, "--total-num-update", 30)
    assert len(state["model"]["decoder.output_projection.weight"]) == 24
    found = printed(run_fairseq("generate", data, "--path", tmp_path / LAST, *SEARCH), "H")
    assert len(found) == 9 and "madeupword" not in " ".join(found.values())
