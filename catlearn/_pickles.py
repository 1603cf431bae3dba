"""Pickles that do not depend on where a class lives, and the places that release 0.1 wrote.

A pickle names a class by its bare name, and this module finds it. So this module never moves, and
a class that is renamed gets a line in `_RENAMED`.
"""

from __future__ import annotations

import copyreg
import importlib
import sys
from types import ModuleType
from typing import Any, TypeVar

C = TypeVar("C", bound=type)

# Each old name with its new one, by the module that a pickle of 0.1 names, or "" for later ones.
_RENAMED = {
    "categories.two_way": {"Stated": "ExplicitBox"},
    "diagram.boxes": {"Block": "Block"},
    "lenses.optimiser": {"Slot": "StateSlot"},
    "primitives.reductions": {"Total": "ReduceSum", "Largest": "ReduceMax"},
    "primitives.windows": {"FirstLargest": "ReduceMaxFirst"},
    "proof.verdict": {"Step": "ProofStep"},
    "symbolic.formulas": {"Equation": "Assignment"},
}
# Modules that pickles of 0.1 name and that are gone, with the packages above them. Any other keeps
# its pickled classes, `objects.ty_of` and `terms._unpickle`.
_GONE = (
    *("categories.equation", "categories.error_function", "categories.gradient"),
    *("categories.two_way", "primitives.functions", "primitives.symbols", "proof.verdict"),
    *("symbolic", "symbolic.formulas", "symbolic.hypothesis", "symbolic.hypothesis.decision"),
    "symbolic.hypothesis.sentences",
)

_classes: dict[str, type] = {}


def picklable(cls: C) -> C:
    """Have instances of `cls` pickled under its bare name, which no other such class may have."""
    if _classes.setdefault(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"Two classes are pickled as {cls.__name__}.")
    _classes[cls.__name__] = cls
    copyreg.pickle(cls, _reduce)
    for module, names in _RENAMED.items():
        for old in (old for old, new in names.items() if module and new == cls.__name__):
            setattr(sys.modules[f"catlearn.{module}"], old, cls)
    return cls


def _reduce(value: Any) -> tuple[Any, ...]:
    make, args, *rest = value.__reduce_ex__(4)
    name = type(value).__name__
    if make is type(value):
        return call, (name, *args), *rest
    if make.__name__ == "__newobj_ex__":
        return new, (name, *args[1:]), *rest
    return new, (name, args[1:], {}), *rest


def call(name: str, *args: Any) -> Any:
    return find(name)(*args)


def new(name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    cls = find(name)
    return cls.__new__(cls, *args, **keywords)


def find(name: str, module: str = "") -> Any:
    """The class that a pickle calls `name`."""
    name = _RENAMED.get(module, {}).get(name, name)
    package = importlib.import_module("catlearn")
    unread = iter(package.__all__)
    while name not in _classes and (public := next(unread, None)):
        getattr(package, public)  # which imports the classes behind it
    if name not in _classes:
        raise AttributeError(f"This catlearn has no class {name}. Upgrade to a newer one.")
    return _classes[name]


class _FormerModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # tools look for `__file__` and the like in every module
            raise AttributeError(name)
        return find(name, self.__name__.removeprefix("catlearn."))


def register_former_modules() -> None:
    for name in _GONE:
        sys.modules[f"catlearn.{name}"] = _FormerModule(f"catlearn.{name}")


def released_randomness(tag: str) -> bool:
    """Whether an opaque box draws at random, where a pickle or a file has only its tag."""
    is_from_onnx = tag.startswith(("['', 'Random", "['', 'Bernoulli", "['', 'Multinomial"))
    return is_from_onnx or tag.startswith("['', 'Dropout") or ", draw " in tag


def released_tag(name: str, port_names: tuple[str, ...]) -> Any:
    """The tag of a formula from 0.1, whose pickles and files have only names to tell it by."""
    if port_names:  # which only a user's own box has
        return ""
    if name.startswith("R["):
        return "derivative"
    return {"∂e/∂x": "error gradient", "invert ∂e/∂x": "error inverse"}.get(name, "")
