"""A config, however odd, gets a short error at once."""

import pytest

from rsl_fairseq.errors import UserError
from rsl_fairseq.experiment.config.config_file import Config
from rsl_fairseq.experiment.config.loading import load

DOUBLING = "".join(f", &a{n + 1} [*a{n}, *a{n}]" for n in range(30))
CASES = {
    "aliases in a key": (f"? [&a0 [x]{DOUBLING}]\n: 1", "a key must be plain text"),
    "long aliased text": (f"a: &a {'x' * 99_999}\nb: [{'*a,' * 999}]", "1,048,576 characters"),
    "long aliased key": (f"a: &a {'x' * 99_999}\nb: [{'{*a : 1},' * 99}]", "1,048,576 characters"),
    "many errors": ("".join(f"k{n}: 1\n" for n in range(500)), "and 483 more"),
    "long value": (f"seed: {'x' * 200_000}", "seed: .*valid integer"),
    "long key": (f"? {'x' * 200_000}\n: 1", "unknown key"),
    "long arch": (f"models: {{a: {{arch: {'x' * 200_000}}}}}", "is not rsl_FAMILY_SIZE"),
    **{
        tag: (f"seed: !!{tag} abc", "seed: .*valid integer.*not 'abc'")
        for tag in ("int", "float", "bool", "timestamp", "binary")
    },
    **{tag: (f"seed: !!{tag} abc", "not valid YAML") for tag in ("map", "seq", "set", "omap")},
    "no character": ('seed: "\\Uffffffff"', "not valid YAML"),
    "no user": ("data: {dev: ~no_such_user/a}", "data.dev.file: .*cannot be found"),
    "huge count": ("training: {max_updates: 1000000001}", "max_updates: .*less than or equal"),
    "huge size": ("text: {size: 1000001}", "text.size: .*less than or equal"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_error_is_short_and_names_the_cause(tmp_path, name):
    text, message = CASES[name]
    (tmp_path / "odd.yaml").write_text(text)
    with pytest.raises(UserError, match=message) as error:
        load(Config, tmp_path / "odd.yaml")
    assert len(str(error.value)) < 2000
