"""Hugging Face models as teachers: a real T5, and untrained models of the multilingual kinds."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from experiments import resolved, steps_of, write_config
from hub import pretrained

from rsl_fairseq import UserError
from rsl_fairseq.compat.safe_loading import allow_checkpoint_types
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.seq2seq import Seq2Seq
from rsl_fairseq.labels.teachers import outside_teacher
from rsl_fairseq.text.subwords import SentencePiece

pytestmark = pytest.mark.slow
SIZES = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1}
SIZES |= {f"{x}_{y}": 2 for x in ("encoder", "decoder") for y in ("attention_heads", "ffn_dim")}
CODES = {
    "m2m": ("es", "de"),
    "nllb": ("spa_Latn", "deu_Latn"),
    "mbart25": ("es_XX", "de_DE"),
    "mbart50": ("es_XX", "de_DE"),
}
LANGUAGES = "es", "de"


def untrained(kind, folder, tags=(), vocabulary=400):
    import transformers as hf

    symbols = SentencePiece.learn(["el perro", "der Hund"] * 9, 30, folder / "spm")
    ids = {x: at for at, x in enumerate(["<s>", "<pad>", "</s>", "<unk>", *symbols, *tags])}
    (folder / "ids.json").write_text(json.dumps(ids))
    ids_file, spm = str(folder / "ids.json"), str(folder / "spm")
    sizes = SIZES | {"vocab_size": max(vocabulary, len(ids) + 300), "pad_token_id": 1}
    scored = [(x, 0.0) for x in ids]
    if kind == "m2m":
        tokenizer, config = hf.M2M100Tokenizer(ids_file, spm), hf.M2M100Config(**sizes)
    elif kind == "nllb":
        tokenizer, config = hf.NllbTokenizer(vocab=ids, merges=[]), hf.M2M100Config(**sizes)
    elif kind == "mbart25":  # A tuned one starts from its target's code.
        tokenizer = hf.MBartTokenizer(vocab=scored)
        start = tokenizer.convert_tokens_to_ids("de_DE")
        config = hf.MBartConfig(**sizes, decoder_start_token_id=start)
    elif kind == "mbart50":
        tokenizer = hf.MBart50Tokenizer(vocab=scored)
        config = hf.MBartConfig(**sizes, decoder_start_token_id=2)
    elif kind == "marian":
        tokenizer = hf.MarianTokenizer(spm, spm, ids_file)
        config = hf.MarianConfig(**sizes, decoder_start_token_id=1, eos_token_id=2)
    else:
        tokenizer = hf.ByT5Tokenizer()
        config = hf.AutoConfig.for_model(kind, vocab_size=400, d_model=8, d_ff=8, num_layers=1)
    hf.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder / kind)
    tokenizer.save_pretrained(folder / kind)
    return str(folder / kind)


def copying(model, fits=10**9):
    """Make the model copy its input, and fail above `fits` lines. Returns each batch's size."""
    sizes = []

    def generate(input_ids, **_):
        sizes.append(len(input_ids))
        if len(input_ids) > fits:
            raise torch.OutOfMemoryError
        return input_ids

    model.model.generate = generate
    return sizes


def test_t5_translates_each_line_and_leaves_out_what_it_cannot_spell():
    name = pretrained("google-t5/t5-small")
    with pytest.raises(UserError, match="needs a `prefix`, such as 'translate English to"):
        outside_teacher({"huggingface": name}).fetch()
    teacher = outside_teacher({"huggingface": name, "prefix": "translate English to German: "})
    lines = ["The house is old.", "", "The dog 狗 is here.", "word " * 600, "Thank you."]
    found = teacher.translate(lines, ("en", "de"), Hardware())
    assert found[:4] == ["Das Haus ist alt.", "", "", ""] and "ank" in found[4]


@pytest.mark.parametrize("kind", CODES)
def test_a_multilingual_model_is_told_both_languages(kind, tmp_path):
    name, codes = untrained(kind, tmp_path), CODES[kind]
    model, seen = Seq2Seq(name, Hardware(), codes=codes), []
    generate = model.model.generate

    def watched(**inputs):
        seen.extend([inputs["input_ids"][0], (output := generate(**inputs))[0, :2]])
        return torch.full_like(output, model.tokenizer.eos_token_id)

    model.model.generate = watched
    model.translate(["el perro"])
    read, written = ([x.strip("_") for x in model.tokenizer.convert_ids_to_tokens(y)] for y in seen)
    if kind == "mbart25":
        assert (read[-1], written[0]) == codes and written[1] != codes[1]
    else:
        assert (read[0], written) == (codes[0], ["</s>", codes[1]])
    with pytest.raises(UserError, match="Give it `source_code` and `target_code`"):
        outside_teacher({"huggingface": name}).fetch()
    with pytest.raises(UserError, match=f"has no language deu. It has {codes[1]}"):
        Seq2Seq(name, Hardware(), codes=(codes[0], "deu"))
    with pytest.raises(UserError, match=f"code for es. Use {codes[0]}"):
        Seq2Seq(name, Hardware(), codes=codes[::-1], languages=LANGUAGES)


def test_a_marian_model_of_several_targets_needs_the_tag_of_the_runs_target(tmp_path):
    name = untrained("marian", tmp_path, [">>fra<<", ">>deu<<", ">>gsw<<"])
    for prefix, message in {
        "": "several target languages.*such as '>>deu<< '",
        "to German: >>deu<< ": "several target languages",
        ">>de<< ": "has no language >>de<<. It has >>deu<<",
        ">>fra<< ": "code for de. Use >>deu<<",
    }.items():
        with pytest.raises(UserError, match=message):
            outside_teacher({"huggingface": name, "prefix": prefix}).fetch(LANGUAGES)
    for prefix in (">>deu<< ", ">>gsw<< "):  # Swiss German may be what the run calls `de`.
        teacher = outside_teacher({"huggingface": name, "prefix": prefix})
        assert len(teacher.translate(["el perro"], LANGUAGES, Hardware())) == 1


def test_a_marian_model_of_one_target_takes_no_tag(tmp_path):
    outside_teacher({"huggingface": (name := untrained("marian", tmp_path))}).fetch(LANGUAGES)
    with pytest.raises(UserError, match="Remove `prefix`"):
        Seq2Seq(name, Hardware(), ">>deu<< ")


@pytest.mark.parametrize(("kind", "wanted"), [("t5", "fp32"), ("mt5", "fp32"), ("marian", "fp16")])
def test_only_the_t5_family_avoids_float16(kind, wanted, tmp_path):
    name = untrained(kind, tmp_path)
    assert Seq2Seq(name, Hardware("cpu", "fp16")).model.dtype == Hardware("cpu", wanted).dtype
    assert Seq2Seq(name, Hardware("cpu", "bf16")).model.dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("vocabulary", "beam", "lines"), [(400, 4, 100), (256_000, 4, 24), (256_000, 8, 12)]
)
def test_batches_shrink_with_the_vocabulary_and_the_beam(vocabulary, beam, lines, tmp_path):
    model = Seq2Seq(untrained("marian", tmp_path, vocabulary=vocabulary), Hardware())
    sizes = copying(model)
    assert model.translate(["el perro"] * 100, num_beams=beam) == [["el perro"]] * 100
    assert max(sizes) == lines


def test_a_batch_that_does_not_fit_is_split_and_no_line_moves(tmp_path):
    model = Seq2Seq(untrained("marian", tmp_path), Hardware())
    lines = [" ".join(["el"] * count + ["perro"]) for count in (3, 1, 6, 0, 2, 5, 4)]
    sizes = copying(model, fits=2)
    assert model.translate(lines) == [[line] for line in lines] and sizes[0] == 7
    copying(model, fits=0)
    with pytest.raises(UserError, match="even for one sentence"):
        model.translate(lines)


def test_a_folder_counts_by_its_content_and_not_by_its_place(tmp_path):
    def settings(folder):
        config = write_config(tmp_path, outside_teachers={"x": {"huggingface": folder}})
        steps = Controller(config, tmp_path / "run", Machine()).steps
        return next(x.settings for x in steps if x.name.startswith("outside_teachers/x/"))

    (tmp_path / "a").mkdir()
    Path(tmp_path, "a/model.safetensors").write_text("1")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert settings("a") == settings("b")
    Path(tmp_path, "b/model.safetensors").write_text("2")
    assert settings("a") != settings("b")


PAIRS = [("el perro el perro", "ɨ der Huɨ+d")] * 4
NEW_CODES = {"m2m": ("es", "hch"), "nllb": ("spa_Latn", "hch_Latn"), "mbart25": ("es_XX", "hch")}


def tuned(teacher, folder, updates=120):
    from rsl_fairseq.labels.seq2seq_tuning import tune

    model = teacher.open(Hardware(), ("es", "hch"))
    tune(model, PAIRS, PAIRS[:2], Hardware(), updates, 0.03, folder / "work", folder / "out/t.json")
    return json.loads((folder / "out/t.json").read_text())


@pytest.mark.parametrize("kind", NEW_CODES)
def test_tuning_teaches_a_language_and_characters_that_the_model_lacks(kind, tmp_path):
    settings = {"huggingface": untrained(kind, tmp_path), "beam": 1}
    settings |= dict(zip(("source_code", "target_code"), NEW_CODES[kind], strict=True))
    with pytest.raises(UserError, match=r"has no language hch.*With `tune: true`"):
        outside_teacher(settings).fetch(("es", "hch"))
    tuned(outside_teacher(settings | {"tune": True}), tmp_path)
    teacher = outside_teacher(settings | {"huggingface": str(tmp_path / "out")})
    assert teacher.translate(["el perro el perro"], ("es", "hch"), Hardware()) == ["ɨ der Huɨ+d"]
    assert not (tmp_path / "work").exists()


def test_tuning_takes_a_misspelled_code_for_no_new_language(tmp_path):
    settings = {"source_code": "spa_Latn", "target_code": "deu", "tune": True}
    with pytest.raises(UserError, match=r"has no language deu. It has deu_Latn"):
        outside_teacher({"huggingface": untrained("nllb", tmp_path)} | settings).fetch(LANGUAGES)


def test_an_interrupted_tuning_goes_on_from_its_last_whole_checkpoint(tmp_path, monkeypatch):
    from transformers import Seq2SeqTrainer

    teacher = outside_teacher({"huggingface": untrained("marian", tmp_path), "tune": True})
    whole, steps, step = tuned(teacher, tmp_path / "whole", 10), [], Seq2SeqTrainer.training_step

    def failing(*arguments):
        steps.append(None)
        if len(steps) == 6:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(Seq2SeqTrainer, "training_step", failing)
    with pytest.raises(KeyboardInterrupt):
        tuned(teacher, tmp_path / "parts", 10)
    (tmp_path / "parts/work/checkpoint-5/trainer_state.json").write_text('{"cut')
    resumed = tuned(teacher, tmp_path / "parts", 10)
    allow_checkpoint_types()  # Resuming takes numpy's types off torch's list, for later tests too.
    assert resumed["dev_loss"] == pytest.approx(whole["dev_loss"], 0.02)
    assert len(steps) == 6 + 6


def test_the_labels_follow_the_tuned_model_and_a_new_beam_tunes_nothing(tmp_path):
    def steps(**settings):
        teachers = {"x": {"huggingface": "some/model"} | settings}
        found = steps_of(resolved(write_config(tmp_path, outside_teachers=teachers)))
        return [step for name, step in found.items() if name.startswith("outside_teachers/x/")]

    tuning, *teaching = steps(tune=True)
    assert tuning.long and all(tuning.outputs[0] in step.inputs for step in teaching)
    assert steps(tune=True, beam=2)[0].settings == tuning.settings
    assert steps(tune={"learning_rate": 0.1})[0].settings != tuning.settings
    assert "tune" not in "".join(word for step in steps() for word in step.settings)
