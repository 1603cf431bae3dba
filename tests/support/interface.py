"""The public interface as data: each name, with its arguments if it takes any."""

import inspect
from functools import cached_property
from types import ModuleType

import catlearn
from catlearn import L, losses, nn, prove, train


def interface():
    """By dotted name, a list of ``[name, kind, default]``, or None for what is not called."""
    found = {}
    for name, thing in public_things().items():
        found[name] = arguments(thing)
        if inspect.isclass(thing) and thing.__module__.startswith("catlearn"):
            found |= {f"{name}.{key}": arguments(each) for key, each in members(thing).items()}
    return found


def public_things():
    things = {name: getattr(catlearn, name) for name in catlearn.__all__}
    for home, module in list(things.items()):
        if isinstance(module, ModuleType):
            things |= {f"{home}.{name}": getattr(module, name) for name in module.__all__}
    learner = L(1)(nn.scale())
    trace = learner.trace((1,), 1, 1)
    refuted = prove(nn.activation("square"), nn.activation(None))
    results = {
        "formulas": learner.formulas(),
        "drawing": learner.draw(),
        "trace": trace,
        "frame": trace.frames()[0],
        "table": trace.table(),
        "counterexample": refuted.counterexample,
        "hypothesis": losses.quadratic.hypothesis,
        "losses": train(learner, [1], [1]).losses,
    }
    return things | {f"<{name}>": type(result) for name, result in results.items()}


def members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("catlearn")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    return {name: getattr(cls, name, None) for name in sorted(names) if not name.startswith("_")}


def arguments(thing):
    if inspect.isclass(thing):
        thing = vars(thing).get("__init__")
    if not inspect.isroutine(thing) or isinstance(thing, cached_property):
        return None
    return [
        [each.name, each.kind.name, None if each.default is each.empty else shown(each.default)]
        for each in inspect.signature(thing).parameters.values()
        if each.name not in ("self", "cls") and not each.name.startswith("_")
    ]


def shown(default):
    is_named = inspect.isclass(default) or inspect.isroutine(default)
    return default.__name__ if is_named else repr(default)
