"""Every rule against PyTorch: values and gradients, at edges too, on every back end."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from catlearn.interop.torch.operations import RULES
from tests.interop.torch.cases import FAMILIES, ON_PURPOSE
from tests.interop.torch.comparing import Function, assert_faithful, torch
from tests.interop.torch.differential import FLOATS, Case, Imports, in_a_batch, with_jax, with_numpy

pytestmark = pytest.mark.filterwarnings("ignore:.*(degrees of freedom|padding='same')")

# These are compared on Mixtral, in test_figures.py.
EXPERTS = "histc", "_grouped_mm", "transformers.grouped_mm_fallback"


@cache
def imported(family):
    return Imports(FAMILIES[family])


def assert_none(differences, kind):
    assert not [
        f"{text}, {what} on {kind} inputs: {example}"
        for text, what, example in differences
        if kind not in ON_PURPOSE.get((text, what), ())
    ]


@pytest.mark.parametrize(
    ("back_end", "dtype"),
    [
        (with_numpy, np.float64),
        (with_numpy, np.float32),
        (in_a_batch, np.float64),
        (with_jax, np.float64),
    ],
)
@pytest.mark.parametrize("family", FAMILIES)
def test_values_and_gradients_match(family, back_end, dtype):
    for kind in FLOATS:
        assert_none(imported(family).differences(kind, dtype, back_end), kind)


@pytest.mark.parametrize("backend", ["numpy", "jax"])
@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"integers"}))
def test_training_finds_the_same_gradients(family, backend):
    pytest.importorskip(backend)
    excluded = {text for (text, _), kinds in ON_PURPOSE.items() if "kinks" in kinds}
    assert_none(imported(family).trained("kinks", backend, excluded), "kinks")


def runs_in_pytorch(text, shape):
    try:
        if "dist" in text:  # whose backward kernel divides by zero, and stops the process
            return False
        Case(text).in_pytorch(Case(text).inputs("ordinary", np.float64, shape))
    except (RuntimeError, IndexError, ValueError):
        return False
    return True


@pytest.mark.parametrize("family", ["moves", "reductions", "losses", "products", "layers"])
def test_empty_axes(family):
    shape = 2, 0, 5
    imports = Imports([text for text in FAMILIES[family] if runs_in_pytorch(text, shape)], shape)
    assert imports.cases
    assert_none(imports.differences("ordinary", np.float64, with_numpy), "empty")


def test_every_rule_has_a_case():
    used = set().union(*(imported(family).rules_used for family in FAMILIES))
    # Which of these identities PyTorch emits varies with its version.
    elsewhere = {name for name, rule in RULES.items() if name.endswith(".input") or is_noise(rule)}
    assert set(RULES) - used - elsewhere <= {"alias", "detach", "lift_fresh_copy", *EXPERTS}


def is_noise(rule):
    """These and the recurrent layers are compared in tests/primitives."""
    return getattr(rule, "__module__", "").endswith(".noise")


def changes_in_place(x, y):
    z = x.clone()
    view = z[0]
    view += y[1]
    z[:, 1::2] = y[:, :2] * 2
    z[1, :, 3] = 7
    z[:, [0, 3], [1, 2]] = y[:, 0, :2]
    z.transpose(0, 1)[2].mul_(3)
    z[y > 1] = 0
    z[x[..., 0] > 0] = y.sum()
    fresh = torch.empty(3, 5, dtype=x.dtype)
    fresh[:2], fresh[2] = x[0, :2], y[0, 0]
    x += 1
    return z, view, fresh, x, y.clone().relu_()


def routing(x, y):
    best, chosen = x.topk(2)
    gates = torch.zeros_like(x).scatter(-1, chosen, best.softmax(-1))
    repeated = (y[:1, :3] > 0).long()
    return [
        *(gates * y, chosen, *x.topk(3, 1, largest=False), *x[0, 0].topk(5), *x.topk(1, 0)),
        *(
            y.scatter(2, chosen, x[..., :2]),
            y.scatter(2, chosen, -1.5),
            (x > 0).scatter(2, chosen, True),
        ),
        *(
            x.scatter_add(1, repeated, y[:1, :3]),
            x.scatter(0, repeated, 2),
            chosen.scatter(2, chosen * 0, 7),
        ),
    ]


@pytest.mark.parametrize("function", [changes_in_place, routing])
def test_operations_that_depend_on_each_other(function):
    torch.manual_seed(0)
    assert_faithful(
        Function(lambda _, x, y: function(x, y)), tuple(torch.randn(2, 2, 4, 5).double())
    )


def test_the_manual_lists_every_rule():
    page = (Path(__file__).parents[3] / "docs" / "torch.md").read_text(encoding="utf-8")
    table = page.partition("## Supported operations")[2]
    rows = [line for line in table.splitlines() if line.startswith("|")]
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == {
        name.removeprefix("transformers.").partition(".")[0] for name in RULES
    }
