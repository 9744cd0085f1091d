"""The keys that `rsl init` chooses from the data."""

import re

import pytest

from rsl_fairseq.cli.drafting.dev_traits import dev_traits
from rsl_fairseq.cli.drafting.suited import Bitext, for_new_models, for_tuning
from rsl_fairseq.inference.model_folder import DecodingSettings
from rsl_fairseq.models.families import Architecture

DEV = [("A dog runs on the beach.", "Ein Hund läuft am Strand.")] * 300
KNOWN = [("A dog runs.", "Am Strand läuft ein Hund.")]


def suited(bitext, dev=DEV, known=KNOWN, language="de", data=()):
    return for_new_models(bitext, dev_traits(dev, known, language), ("en", language), data)


@pytest.mark.parametrize(
    ("pairs", "updates", "rate"), [(40, 8, 0.00028), (400, 40, 0.00063), (9000, 900, 0.001)]
)
def test_a_tuning_has_eight_epochs_and_a_short_one_is_gentle(release_2, pairs, updates, rate):
    settings = for_tuning(release_2 / "run/best", Bitext(pairs, 18.75 * pairs, 60), DEV, False)
    assert settings["rounds"]["training"] == {"max_updates": updates, "learning_rate": rate}
    assert "decoding" not in settings


def test_a_small_dev_set_does_not_replace_the_models_length_penalty(release_2):
    model = release_2 / "run/best"
    decoding = for_tuning(model, Bitext(40, 750, 60), DEV[:20], False)["decoding"]
    assert decoding["length_penalty"] == DecodingSettings.load(model).length_penalty


@pytest.mark.parametrize(("length", "share"), [(24, None), (40, None), (16, 0.5)])
def test_pairs_are_joined_if_dev_has_longer_lines(length, share):
    settings = suited(Bitext(9000, 120_000, length))
    assert settings["training"].get("join_share") == share
    assert settings.get("decoding") == ({"min_length_ratio": 0} if share else None)


@pytest.mark.parametrize(
    ("language", "reference", "known", "metric"),
    [
        ("de", "Ein Hund läuft am Strand.", "Am Strand läuft ein Kind.", None),
        ("de", "Ein Hund läuft am Strand.", "Ein Kind.", "chrf++"),
        ("fi", "Koira juoksee hiekkarannalla.", "Hiekkarannalla juoksee koira.", "chrf++"),
        ("zh", "一只狗每天早上在沙滩上跑步。", "一个孩子。", None),
    ],
)
def test_chrf_chooses_where_few_words_can_match_whole(language, reference, known, metric):
    dev = [("A dog.", reference)]
    settings = suited(Bitext(9000, 120_000, 24), dev, [*dev, ("A child.", known)], language)
    assert settings.get("evaluation", {}).get("metric") == metric


@pytest.mark.parametrize(("pairs", "size"), [(300, "micro"), (60_000, "tiny"), (130_000, "iwslt")])
def test_the_size_follows_the_amount_of_text(pairs, size):
    models = suited(Bitext(pairs, 3 * pairs, 24))["models"]
    assert {model["arch"].rpartition("_")[2] for model in models.values()} == {size}
    r_drop = {name: model["training"] for name, model in models.items() if "training" in model}
    each = {"consistency": True, "dropout": 0.15}
    wanted = {"dynamicconv": each | {"max_updates": 1500}, "dynamicconv_r2l": each}
    assert r_drop == (wanted if size == "micro" else {})


@pytest.mark.parametrize(("pairs", "layers"), [(300, 4), (60_000, 4), (130_000, 6)])
def test_no_model_has_a_decoder_of_only_two_layers(pairs, layers):
    settings = suited(Bitext(pairs, 3 * pairs, 24), data=["mono_target"])
    for model in (settings["models"]["transformer"], settings["reverse_model"]):
        given = re.search(r"--decoder-layers (\d+)", model.get("flags", ""))
        preset = Architecture.parse(model["arch"]).preset()["decoder_layers"]
        assert (int(given[1]) if given else preset) == layers


@pytest.mark.parametrize(
    ("pair", "share"),
    [
        (("Ada runs.", "Ada läuft."), 0.4),
        (("It is 1899.", "Es ist 1899."), 0.4),
        (("Rex runs.", "Rex läuft."), None),  # The bitext has that name.
        (("Ada runs.", "Sie läuft."), None),
    ],
)
def test_copying_is_taught_if_dev_copies_names_that_the_bitext_lacks(pair, share):
    known = [*KNOWN, ("Here is Rex.", "Hier ist Rex.")]
    settings = suited(Bitext(9000, 120_000, 24), [pair, *DEV[:9]], known)
    assert settings["training"].get("copy_share") == share


def test_teachers_sample_where_the_bitext_lacks_many_of_devs_words():
    strong, weak = (suited(Bitext(9000, 120_000, 24), known=x) for x in (KNOWN, [("A", "Ein")]))
    assert "pseudo_labels" not in strong["rounds"] and "data" not in strong
    assert weak["rounds"]["pseudo_labels"] == "restricted_sampling"
    assert weak["data"] == {"mono_sample": 9000}
