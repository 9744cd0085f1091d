"""The commands in examples/, and the generated page of the manual."""

import pytest
from experiments import ROOT, call, results_of
from toys import printed

EXAMPLES = ROOT / "examples"


@pytest.mark.slow
def test_plain_fairseq_sorts_digits(tmp_path, quickly):
    output = call(*quickly, EXAMPLES / "plain_fairseq.sh", tmp_path)
    assert printed(output, "H") == {0: "1 3 4 5 9"}


@pytest.mark.slow
def test_the_tatoeba_example_on_a_file_of_its_form(tmp_path, quickly):
    subjects = {"I": "我", "We": "我们", "You": "你", "They": "他们"}
    verbs = {"like": "喜欢", "want": "想要", "have": "有", "need": "需要", "see": "看见"}
    rows = (
        f"{subject} {verb} {count} cats.\t{who}{does}{count}只猫。\tCC-BY 2.0\n"
        for subject, who in subjects.items()
        for verb, does in verbs.items()
        for count in range(2, 13)
    )
    (tmp_path / "pairs.tsv").write_text("\ufeff" + "".join(rows))
    output = call(
        *quickly, EXAMPLES / "tatoeba_zh_en.sh", tmp_path / "pairs.tsv", tmp_path / "work", 30
    )
    *_, first, blank, last = output.splitlines()
    assert "cats" in first and not blank and last
    assert {x["method"] for x in results_of(tmp_path / "work/run")["scores"]} >= {
        "rsl",
        "continued",
    }
    assert (tmp_path / "work/deployed/model.bin").exists()


def test_the_config_reference_is_up_to_date():
    page = call("python", ROOT / "scripts/config_reference.py")
    assert page == (ROOT / "docs/configuration.md").read_text()
