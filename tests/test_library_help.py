"""`help` on the library's public names says what each one is, and names every argument."""

import inspect
import pydoc
import re

import pytest

from catlearn import datasets, laws, lenses, losses, nn, optim, teaching, theories, verify_theorem

MODULES = datasets, laws, lenses, losses, nn, optim, teaching, theories
PUBLIC = [getattr(module, name) for module in MODULES for name in module.__all__]
CLASSES = lenses.Bridge, losses.Loss, nn.NNet, optim.Optimizer, optim.Schedule, theories.Theory
METHODS = [each for cls in CLASSES for name, each in vars(cls).items() if name[0] != "_"]
FUNCTIONS = [each for each in [verify_theorem, *PUBLIC, *METHODS] if inspect.isfunction(each)]
INSTANCES = [each for each in PUBLIC if callable(each) and not hasattr(each, "__qualname__")]


@pytest.mark.parametrize("thing", [*FUNCTIONS, *CLASSES], ids=lambda each: each.__qualname__)
def test_every_argument_is_described(thing):
    described = re.findall(r"^    \**(\w+): ", inspect.getdoc(thing), re.MULTILINE)
    assert set(inspect.signature(thing).parameters) - {"self"} <= set(described)


@pytest.mark.parametrize("thing", INSTANCES, ids=repr)
def test_a_ready_made_object_has_help_of_its_own(thing):
    assert thing.__doc__ != type(thing).__doc__
    assert thing.__doc__.splitlines()[0] in pydoc.render_doc(thing)
