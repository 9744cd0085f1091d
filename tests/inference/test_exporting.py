"""`rsl export`, checked on the 20 lines of the stored run's dev set."""

import contextlib
import re
from functools import partial

import ctranslate2
import pytest
import sacrebleu
from experiments import call, rsl
from toys import printed

from rsl_fairseq import Translator, UserError
from rsl_fairseq.inference.conversion import exporting
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.loading import load_model, load_task
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.text.text_pipeline import TextPipeline


@pytest.fixture
def model(release_1):
    return release_1 / "run/base/one"


@pytest.fixture
def lines(release_1):
    return (release_1 / "synthetic.dev.en").read_text().splitlines()


@pytest.mark.parametrize(
    "kind", [pytest.param("fairseq", marks=pytest.mark.slow), "ctranslate2", "ctranslate2-int8"]
)
def test_an_export_translates_without_the_plugin(model, tmp_path, kind, monkeypatch):
    # With int8 weights too, since what int8 arithmetic gives depends on the CPU.
    in_float32 = partial(ctranslate2.Translator, compute_type="float32")
    monkeypatch.setattr(ctranslate2, "Translator", in_float32)
    out, source = tmp_path / "export", "The dog helps my cat."
    assert re.search(r"\d+ of 20", rsl("export", model, "--out", out, "--format", kind))
    text, penalty = TextPipeline(out), DecodingSettings.load(model).length_penalty
    pieces = text.source.pieces(source)
    if kind == "fairseq":
        words = out, "--path", out / "model.pt", "-s", "en", "-t", "de", "--lenpen", penalty
        # Stock fairseq cannot open its own kind of checkpoint under torch's newer default.
        program = "env", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1", "fairseq-interactive"
        found = printed(call(*program, *words, stdin=" ".join(pieces)), "H")[0].split()
    else:
        search = {"beam_size": 5, "length_penalty": penalty}
        found = (
            ctranslate2.Translator(str(out)).translate_batch([pieces], **search)[0].hypotheses[0]
        )
    translation = text.target.decode(text.target.dictionary.ids(found))
    ours = [each.text for each in Translator(model).nbest([source], 5)[0]]
    assert translation in ours[: 5 if kind.endswith("int8") else 1]


def replace_engine(monkeypatch, folder, change):
    """CTranslate2 then gives `change(number, source, the model's translation)` for each line."""

    def engine(model, _, *search):
        right, numbers = (
            exporting.generator_engine(model, load_task(folder), *search, allow_loops=True),
            iter(range(99)),
        )
        return lambda sources, limit: [
            change(next(numbers), *pair)
            for pair in zip(sources, right(sources, limit), strict=True)
        ]

    monkeypatch.setattr(exporting, "ctranslate2_engine", engine)


@pytest.mark.parametrize(
    ("kind", "changed", "kept"),
    [("ctranslate2", 1, False), ("ctranslate2-int8", 1, True), ("ctranslate2-int8", 20, False)],
)
def test_an_export_that_strays_is_not_kept(model, tmp_path, monkeypatch, kind, changed, kept):
    replace_engine(monkeypatch, model, lambda at, source, line: source if at < changed else line)
    advice = ".* VNNI" * kind.endswith("int8")
    refusal = pytest.raises(UserError, match=f"not kept. Only {20 - changed} of 20{advice}")
    with contextlib.nullcontext() if kept else refusal:
        rsl("export", model, "--out", tmp_path / "out", "--format", kind)
    assert any(tmp_path.iterdir()) == kept


def test_other_subwords_for_the_same_text_are_another_translation(model, tmp_path, monkeypatch):
    space = load_task(model).tgt_dict.indices["▁"]
    replace_engine(monkeypatch, model, lambda _at, _source, line: [*line, space])
    with pytest.raises(UserError, match=r"Only 0 of 20 .* is 100\.0"):
        rsl("export", model, "--out", tmp_path / "out", "--format", "ctranslate2")


def test_int8_weights_translate_well_and_are_kept_just_if_this_cpu_does(model, lines, tmp_path):
    text, settings = TextPipeline(model), DecodingSettings.load(model)
    loaded = load_model(model / "model.pt", load_task(model), Hardware())
    for kind in ("int8", "float32"):
        (tmp_path / kind).mkdir()
        exporting.write_ctranslate2(loaded, tmp_path / kind, kind)
    small, large = ((tmp_path / kind / "model.bin").stat().st_size for kind in ("int8", "float32"))
    assert small < large - 2 * loaded.decoder.output_projection.weight.numel()
    wanted = [Translator(model, "cpu").translate(lines)]

    def chrf(compute_type):
        engine = ctranslate2.Translator(str(tmp_path / "int8"), compute_type=compute_type)
        search = {"beam_size": settings.beam, "length_penalty": settings.length_penalty}
        results = engine.translate_batch([*map(text.source.pieces, lines)], **search)
        found = [text.target.decode(text.target.dictionary.ids(x.hypotheses[0])) for x in results]
        return sacrebleu.corpus_chrf(found, wanted).score

    assert chrf("float32") > 90  # The rounded weights, in arithmetic that is right on any CPU.
    if abs((found := chrf("int8")) - exporting.MIN_CHRF) < 10:
        pytest.skip(f"at chrF {found:.0f}, other batches may round to the other verdict")
    good = found > exporting.MIN_CHRF
    with contextlib.nullcontext() if good else pytest.raises(UserError, match="VNNI"):
        exporting.export(model, tmp_path / "out", "ctranslate2-int8", lines)
    assert (tmp_path / "out").exists() == good


def test_the_check_limits_each_line_by_its_own_source(model, lines, tmp_path, monkeypatch):
    asked = []

    def engine(*_, **__):
        return lambda sources, limit: asked.extend((len(x), limit) for x in sources) or sources

    monkeypatch.setattr(exporting, "ctranslate2_engine", engine)
    monkeypatch.setattr(exporting, "generator_engine", engine)
    exporting.export(model, tmp_path / "out", "ctranslate2", lines)
    assert len(set(asked)) > 3 and all(limit == 2 * length + 10 for length, limit in asked)


def test_what_cannot_be_exported_is_refused(release_1, model, tmp_path):
    hybrid = release_1 / "models/hybrid", "--check-on", release_1 / "synthetic.dev.en"
    with pytest.raises(UserError, match="Use --format onnx"):
        rsl("export", *hybrid, "--out", tmp_path / "out")
    with pytest.raises(UserError, match="exists"):
        rsl("export", model, "--out", tmp_path)
    assert not any(tmp_path.iterdir())
