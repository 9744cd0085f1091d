"""The names that the manual has shown. One goes only with an upgrade step in CHANGELOG.md."""

import inspect
import os

import pytest
import typer
from experiments import KINDS, ROOT
from fairseq import options
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.optim import OPTIMIZER_REGISTRY
from fairseq.tasks import TASK_REGISTRY

import rsl_fairseq
import rsl_fairseq.plugin
from rsl_fairseq.cli.main import app
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.loading import sections
from rsl_fairseq.experiment.config.machine import Machine
from rsl_fairseq.experiment.planning.plan import named_stage

READING = "format columns header encoding tokenized"
COMMANDS = {
    "demo": "out machine",
    "init": f"langs out dev test mono-source mono-target recipe updates from test-source {READING}"
    " related hours machine",
    "check": "machine",
    "corpus": f"langs sacrebleu {READING}",
    "run": "out machine until dry-run retrain",
    "plan": "out machine retrain",
    "labels": "out machine retrain",
    "status": "",
    "clean": "dry-run",
    "report": "format",
    "translate": "nbest scores beam split-sentences glossary cpu",
    "export": "out format check-on glossary",
    "export-labels": "out format method round student",
    "augment": "lang paraphrases rate forward backward search masked-lm length-ratio similarity"
    " encoder seed cpu",
    "doctor": "full machine out",
    "pseudo sources": "subset langs max-length",
    "pseudo join": "subset langs max-len-a max-len-b filter",
    "pseudo select": "selector teachers scorer reverse-scorer dev workers cpu fp16 max-tokens",
    "pseudo score": "cpu fp16 max-tokens",
    "checkpoint flags": "",
    "checkpoint resume": "",
    "checkpoint average": "last",
}
PAIR = "format encoding tokenized source target file sacrebleu columns header"
MODEL = "arch direction seed flags training checkpoint from"
TUNING = (
    "training from_scratch closing_share real_per_pseudo mono_lines pseudo_labels beam top_k"
    " length_penalty students own_outputs reverse_kl agent_share selector scorers"
    " teacher_updates reverse_updates ensemble_teachers auto_settings"
)
KEYS = {
    "": "languages data models seed seeds cleaning text training reverse_model decoding rounds"
    " methods evaluation outside_teachers",
    "languages": "source target",
    "data": "train dev test mono_source mono_target bin related mono_sample",
    "data.related": f"{PAIR} languages",
    "data.train": f"{PAIR} weight",
    "data.dev": PAIR,
    "data.test": f"{PAIR} overlap",
    "data.mono_source": "format encoding tokenized file",
    "models": MODEL,
    "reverse_model": MODEL,
    "cleaning": "duplicates held_out max_ratio pseudo copies wrong_language misaligned numbers"
    " markup mojibake split_sentences list_removed refuse_suspect_files",
    "text": "subwords size joint source_tokenizer target_tokenizer max_length romanian_diacritics"
    " existing",
    "text.existing": "source_dictionary source_subwords target_dictionary target_subwords",
    "training": "max_updates tokens_per_update learning_rate warmup_updates schedule dropout"
    " label_smoothing optimizer weight_decay clip_norm checkpoint_every average flags consistency"
    " back_translation join_share span_share copy_share",
    "training.consistency": "enabled augmentation ce_weight kl_weight symmetric paraphrases"
    " supervised rate fresh search forward backward masked_lm filters",
    "training.consistency.filters": "length_ratio similarity encoder",
    "training.back_translation": "enabled search tag",
    "decoding": "beam length_penalty max_length_ratio flags",
    "rounds": f"{TUNING} count min_gain shard_lines students",
    "rounds.reverse_kl": "form weight clip",
    "methods": f"{TUNING} kind models teachers seeds loss matches budget_only",
    "evaluation": "ensembles last_checkpoint uncased_tokenized metric bleu_tokenizer systems",
}
MACHINE_KEYS = {
    "": "cores gpus gpus_per_training jobs_per_gpu threads_per_job precision train_batch_tokens"
    " decode_batch_tokens slurm",
    "slurm": "partition account minutes retries memory_mb gpu_model jobs poll_seconds extra"
    " qos constraint cpu",
    "slurm.cpu": "partition constraint minutes memory_mb",
}
RECIPROCAL = (
    "label-smoothing reverse-kl-form reverse-kl-weight reverse-kl-clip pseudo-weight bf16-autocast"
)
FAIRSEQ_FLAGS = {
    "--task=rsl_translation": "pseudo-data pseudo-subset teachers teacher-logits real-per-pseudo"
    " mono-lines student own-outputs peer-scores back-translations back-translation-tag"
    " back-translation-noise augmentation word-dropout paraphrase-data paraphrases-per-pair"
    " paraphrases-as-pairs join-share span-share per-sentence-length-limit corpus-weights"
    " copy-share other-pairs mono-target-subset",
    "--criterion=reciprocal": RECIPROCAL,
    "--criterion=consistency": f"{RECIPROCAL} ce-weight kl-weight symmetric-kl",
    "--criterion=multi_agent": f"{RECIPROCAL} agents agent-share",
    "--optimizer=rsl_adam": "adam-betas adam-eps weight-decay",
    "--optimizer=rsl_muon": "adam-betas adam-eps weight-decay",
    "--arch=rsl_transformer_micro": "direction encoder-layers decoder-embed-dim"
    " encoder-ffn-embed-dim decoder-attention-heads encoder-normalize-before share-all-embeddings"
    " dropout attention-dropout encoder-kernel-size-list encoder-glu distinct-layers layer-sharing"
    " max-source-positions search",
}
SCRIPTS = (
    "quickstart test install prepare train_base e_step m_step rounds evaluate fetch_multi30k"
    " fetch_wmt"
)


@pytest.mark.parametrize("name", COMMANDS)
def test_commands_and_their_options(name):
    command = typer.main.get_command(app)
    for word in name.split():
        command = command.commands[word]
    known = {option for parameter in command.params for option in parameter.opts}
    assert not command.hidden and {f"--{word}" for word in COMMANDS[name].split()} <= known


@pytest.mark.parametrize(("schema", "table"), [(Config, KEYS), (Machine, MACHINE_KEYS)])
def test_config_keys(schema, table):
    for place, keys in table.items():
        section = schema
        for key in filter(None, place.split(".")):
            section = next(sections(section.model_fields[key].annotation))
        assert set(keys.split()) <= {x.alias or name for name, x in section.model_fields.items()}


def test_kinds_of_method_and_stages():
    kinds = "rsl rsl_paper continued self_training consistency back_translation bt_self_training"
    assert {*kinds.split(), "bt_rsl", "ml_nmt"} <= set(KINDS)
    for stage in ("start", "prepare", "base", "labels", "e_step_1", "m_step_1", "evaluate"):
        assert named_stage(stage, 1, []) == stage
    aliases = [named_stage(name, 1, []) for name in ("e_step", "m_step", "rounds")]
    assert aliases == ["e_step_1", "m_step_1", "m_step_1"]


def test_fairseq_names():
    families, sizes = "transformer dynamicconv hybrid_rnmt convs2s", "micro tiny iwslt base big"
    assert {f"rsl_{x}_{y}" for x in families.split() for y in sizes.split()} <= {
        *ARCH_MODEL_REGISTRY
    }
    assert {"reciprocal", "consistency", "multi_agent"} <= set(CRITERION_REGISTRY)
    assert "rsl_translation" in TASK_REGISTRY and "rsl_adam" in OPTIMIZER_REGISTRY


@pytest.mark.parametrize("choice", FAIRSEQ_FLAGS)
def test_fairseq_flags(choice):
    parser = options.get_training_parser()
    options.parse_args_and_arch(parser, ["data", "--arch=rsl_convs2s_micro", choice])
    known = set(parser.format_usage().replace("[", " ").replace("]", " ").split())
    assert {f"--{word}" for word in FAIRSEQ_FLAGS[choice].split()} <= known


def test_the_python_class():
    def parameters(function):
        return list(inspect.signature(function).parameters)[1:]

    translator = rsl_fairseq.Translator
    assert parameters(translator.__init__)[:2] == ["model_dir", "device"]
    assert parameters(translator.translate)[:1] == ["lines"]
    assert parameters(translator.nbest)[:2] == ["lines", "count"]
    assert rsl_fairseq.Translation._fields == ("text", "score")
    assert issubclass(rsl_fairseq.UserError, Exception)


def test_scripts():
    assert [x for x in SCRIPTS.split() if not os.access(ROOT / f"scripts/{x}.sh", os.X_OK)] == []
