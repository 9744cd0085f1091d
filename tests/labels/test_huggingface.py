"""Hugging Face models as teachers: a real T5, and untrained models of the multilingual kinds."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from experiments import write_config
from hub import pretrained

from rsl_fairseq import UserError
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.execution.controller import Controller
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.seq2seq import Seq2Seq
from rsl_fairseq.labels.teachers import outside_teacher
from rsl_fairseq.text.subwords import SentencePiece

pytestmark = pytest.mark.slow
SIZES = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1}
SIZES |= {f"{x}_{y}": 2 for x in ("encoder", "decoder") for y in ("attention_heads", "ffn_dim")}
CODES = {"m2m": ("es", "de"), "nllb": ("spa_Latn", "deu_Latn")}


def untrained(kind, folder):
    import transformers

    symbols = SentencePiece.learn(["el perro", "der Hund"] * 9, 30, folder / "spm")
    ids = {x: at for at, x in enumerate(["<s>", "<pad>", "</s>", "<unk>", *symbols])}
    (folder / "ids.json").write_text(json.dumps(ids))
    files = str(folder / "ids.json"), str(folder / "spm")
    tokenizer = (
        transformers.M2M100Tokenizer(*files)
        if kind == "m2m"
        else transformers.NllbTokenizer(vocab=ids, merges=[])
    )
    config = transformers.M2M100Config(vocab_size=len(ids) + 300, **SIZES)
    transformers.M2M100ForConditionalGeneration(config).save_pretrained(folder / kind)
    tokenizer.save_pretrained(folder / kind)
    return str(folder / kind)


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
        seen.extend([inputs["input_ids"][0, 0], (output := generate(**inputs))[0, 1]])
        return torch.full_like(output, model.tokenizer.eos_token_id)

    model.model.generate = watched
    model.translate(["el perro"])
    assert [x.strip("_") for x in model.tokenizer.convert_ids_to_tokens(seen)] == list(codes)
    with pytest.raises(UserError, match="Give it `source_code` and `target_code`"):
        outside_teacher({"huggingface": name}).fetch()
    with pytest.raises(UserError, match=f"has no language deu. It has {codes[1]}"):
        Seq2Seq(name, Hardware(), codes=(codes[0], "deu"))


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
