"""Everything that exists to read what earlier releases stored: pickles, and a little of files.

A `picklable` class is pickled under its bare name, so it may move freely. Anything else is pickled
with its module, as are all classes in the pickles of release 0.1. When one of those moves or is
renamed, it gets an entry in a table here. This module itself never moves.
"""

from __future__ import annotations

import copyreg
import importlib
import sys
from functools import partial
from types import ModuleType
from typing import Any, TypeVar

C = TypeVar("C", bound=type)

# Modules that are gone, each with the module that has its names now. With "", they are the names of
# picklable classes. The packages above a module that is gone are stood in for too.
_MOVED = {
    "categories.equation": "",
    "categories.error_function": "",
    "categories.gradient": "",
    "categories.two_way": "",
    "diagram.nesting": "",
    "drawing.chart": "drawing.plots",
    "drawing.outline": "",
    "drawing.outline.parts": "",
    "drawing.outline.picture": "",
    "drawing.outline.view": "",
    "drawing.style": "drawing.options",
    "frontend": "",
    "frontend.rates": "lenses.schedules",
    "interop.discopy_bridge": "interop.discopy",
    "interop.onnx_import": "interop",
    "interop.torch_import": "interop",
    "interop.torch_import.state": "interop",
    "lenses.batching": "lenses",
    "morphism": "",
    "morphism.base": "categories.morphism",
    "morphism.compiled": "",
    "morphism.drawable": "",
    "morphism.editable": "",
    "morphism.formulas": "",
    "morphism.rules": "categories.rules",
    "notation.matrices": "",
    "primitives.functions": "",
    "primitives.symbols": "",
    "proof.proving": "proof",
    "proof.refute.enclosing": "proof.refute.enclosures",
    "proof.theorem": "laws.theorem",
    "proof.verdict": "",
    "symbolic": "",
    "symbolic.formulas": "",
    "symbolic.hypothesis": "",
    "symbolic.hypothesis.decision": "",
    "symbolic.hypothesis.sentences": "",
    "watching": "",
    "watching.frames": "drawing.player.frames",
    "watching.recording": "drawing.player.record",
    "watching.shown": "drawing.player.shown",
    "watching.table": "drawing.player.table",
    "watching.trace": "drawing.player.trace",
}
# Single names that changed or went elsewhere. A module that still exists, and has an entry here,
# calls `keep_former_names`.
_RENAMED = {
    "categories.free.Generator": "diagram.generators.Generator",
    "categories.functor.L": "functors.L",
    "categories.rules.Match": "categories.matches.Match",
    "categories.two_way.Stated": "diagram.two_way.ExplicitBox",
    "diagram.boxes.Block": "diagram.wiring.Block",
    "diagram.functors.Composite": "functors.Composite",
    "diagram.functors.Functor": "functors.Functor",
    "diagram.nesting.Enclosure": "_pickles.FormerRecord",
    "diagram.nesting.Vertex": "_pickles.FormerRecord",
    "diagram.terms._unpickle": "_pickles.rebuild_diagram",
    "drawing.outline.parts.Leaf": "_pickles.FormerRecord",
    "drawing.outline.parts.Part": "_pickles.FormerRecord",
    "drawing.outline.parts.Tree": "_pickles.FormerRecord",
    "drawing.outline.picture.Outlined": "_pickles.FormerRecord",
    "drawing.outline.view.View": "_pickles.FormerRecord",
    "drawing.picture.Pictured": "drawing.drawable.Drawable",
    "drawing.picture._Shown": "drawing.drawable.Drawable",
    "drawing.style.Theme": "drawing.theme.Theme",
    "interop.discopy_bridge._Meaning": "interop.discopy.encoding.Meaning",
    "lenses.optimiser.Slot": "lenses.optimiser.StateSlot",
    "morphism.base._NoSuchMethodError": "errors.MissingAttributeError",
    "morphism.compiled.Compiled": "categories.morphism.Morphism",
    "morphism.drawable.Drawable": "categories.morphism.Morphism",
    "morphism.editable.Editable": "categories.morphism.Morphism",
    "morphism.formulas.Formulas": "formulas.Formulas",
    "morphism.formulas._NoSuchMapError": "errors.MissingAttributeError",
    "primitives.reductions.Largest": "primitives.reductions.ReduceMax",
    "primitives.reductions.Total": "primitives.reductions.ReduceSum",
    "primitives.tracer._NotSympyError": "errors.KindError",
    "primitives.tracer._NotTraceableError": "errors.MissingAttributeError",
    "primitives.windows.FirstLargest": "primitives.windows.ReduceMaxFirst",
    "proof.report.verdict._NoSuchPartError": "errors.MissingKeyError",
    "proof.verdict.Step": "proof.report.verdict.ProofStep",
    "symbolic.formulas.Equation": "formulas.Assignment",
}
_RENAMED |= dict.fromkeys(
    [f"notation.matrices.{n}" for n in ("Diagonal", "Entrywise", "Filled", "Product", "Transposed")]
    + [f"primitives.scalar.symbols.{n}" for n in ("Written", "_Enclosed")],
    "formulas.former.FormerNotation",
)

_classes: dict[str, type] = {}


def picklable(cls: C) -> C:
    """Have instances of `cls` pickled under its bare name, which no other such class may have."""
    if _classes.setdefault(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"Two classes are pickled as {cls.__name__}.")
    _classes[cls.__name__] = cls
    copyreg.pickle(cls, _reduce)
    return cls


def _reduce(value: Any) -> tuple[Any, ...]:
    """Return how to pickle `value` as Python would, but with its class given by name."""
    make, args, *rest = value.__reduce_ex__(4)
    name = type(value).__name__
    if make is type(value):
        return call, (name, *args), *rest
    if make.__name__ == "__newobj_ex__":
        return new, (name, *args[1:]), *rest
    return new, (name, args[1:], {}), *rest


def call(name: str, *args: Any) -> Any:
    """Call the picklable class of this name. Pickles name this function."""
    return find_class(name)(*args)


def new(name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Make an empty instance of the picklable class of this name. Pickles name this function."""
    cls = find_class(name)
    return cls.__new__(cls, *args, **keywords)


def find_class(name: str) -> Any:
    """Return the picklable class of this name, importing public names until it is met."""
    package = sys.modules["catlearn"]
    unread = iter(package.__all__)
    while name not in _classes and (public := next(unread, None)):
        getattr(package, public)
    if name not in _classes:
        raise AttributeError(f"This catlearn has no class {name}. Upgrade to a newer one.")
    return _classes[name]


def register_former_modules() -> None:
    """Put a stand-in for each module that is gone where `pickle` will look for it."""
    for module in _MOVED:
        sys.modules[f"catlearn.{module}"] = ModuleType(f"catlearn.{module}")
        keep_former_names(f"catlearn.{module}")


def keep_former_names(module: str) -> None:
    """Let `pickle` find the names that `module` once had."""
    vars(sys.modules[module])["__getattr__"] = partial(_find, module.removeprefix("catlearn."))


def _find(module: str, name: str) -> Any:
    """Return what a pickle means by `name` in `module`. Like `pickle`, it imports by name."""
    if f"{module}.{name}" in _RENAMED:
        home, _, name = _RENAMED[f"{module}.{name}"].rpartition(".")
    elif module in _MOVED and not name.startswith("__"):  # tools look for `__file__` everywhere
        home = _MOVED[module]
    else:
        raise AttributeError(f"module 'catlearn.{module}' has no attribute {name!r}")
    return getattr(importlib.import_module(f"catlearn.{home}"), name) if home else find_class(name)


class FormerRecord:
    """Holds the attributes of an instance whose class is gone, such as a match's vertices."""


def rebuild_diagram(cls: Any, wirings: list[Any]) -> Any:
    """Return a morphism as release 0.1 pickled it, with its own wiring last."""
    return cls._from_wiring(wirings[-1])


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
