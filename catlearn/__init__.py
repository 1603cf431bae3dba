"""String diagrams that can be drawn, proved things about, and trained.

The public interface is what this module lists in ``__all__``, and what the modules named there list
in theirs. Each name is imported on first use, so that ``import catlearn`` is quick.
"""

import importlib as _importlib
import typing as _typing

from catlearn import _pickles

if _typing.TYPE_CHECKING:
    from catlearn import (
        datasets,
        interop,
        laws,
        lenses,
        losses,
        model,
        nn,
        ops,
        optim,
        semantics,
        teaching,
        theories,
    )
    from catlearn.categories.free import Free
    from catlearn.categories.learn import Learn
    from catlearn.categories.lens import Lens
    from catlearn.categories.para import Para
    from catlearn.categories.para_lens import ParaLens
    from catlearn.categories.rules import Rule
    from catlearn.comparison import Comparison, compare
    from catlearn.diagram.dims import dims
    from catlearn.diagram.objects import Z2, R, Ty, Z
    from catlearn.drawing.equation import Equation
    from catlearn.errors import (
        CatlearnError,
        CompositionError,
        FileError,
        HypothesisError,
        InputError,
        KindError,
        LimitError,
        MissingAttributeError,
        MissingExtraError,
        MissingKeyError,
        PositionError,
    )
    from catlearn.files import load, save
    from catlearn.functors import Functor, L
    from catlearn.hypothesis.error_function import ErrorFunction
    from catlearn.laws.theorem import verify_theorem
    from catlearn.proof import Derivation, Verdict, prove
    from catlearn.training import DivergenceError, InterruptedWarning, Run, train

__version__ = "0.3.0"

_pickles.register_former_modules()

__all__ = [
    "Z2", "CatlearnError", "Comparison", "CompositionError", "Derivation", "DivergenceError",
    "Equation", "ErrorFunction", "FileError", "Free", "Functor", "HypothesisError", "InputError",
    "InterruptedWarning", "KindError", "L", "Learn", "Lens", "LimitError", "MissingAttributeError",
    "MissingExtraError", "MissingKeyError", "Para", "ParaLens", "PositionError", "R", "Rule", "Run",
    "Ty", "Verdict", "Z", "compare", "datasets", "dims", "interop", "laws", "lenses", "load",
    "losses", "model", "nn", "ops", "optim", "prove", "save", "semantics", "teaching", "theories",
    "train", "verify_theorem",
]  # fmt: skip

# A public name that is not listed here is a module.
_HOMES = {
    "drawing.equation": ("Equation",),
    "hypothesis.error_function": ("ErrorFunction",),
    "categories.free": ("Free",),
    "functors": ("Functor", "L"),
    "categories.learn": ("Learn",),
    "categories.lens": ("Lens",),
    "categories.para": ("Para",),
    "categories.para_lens": ("ParaLens",),
    "comparison": ("Comparison", "compare"),
    "diagram.dims": ("dims",),
    "diagram.objects": ("R", "Ty", "Z", "Z2"),
    "errors": (
        "CatlearnError",
        "CompositionError",
        "HypothesisError",
        "FileError",
        "InputError",
        "KindError",
        "LimitError",
        "MissingAttributeError",
        "MissingExtraError",
        "MissingKeyError",
        "PositionError",
    ),
    "files": ("load", "save"),
    "categories.rules": ("Rule",),
    "proof": ("Derivation", "Verdict", "prove"),
    "laws.theorem": ("verify_theorem",),
    "training": ("DivergenceError", "InterruptedWarning", "Run", "train"),
}

if not _typing.TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'catlearn' has no attribute {name!r}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(_importlib.import_module(f"catlearn.{home}"), name)
        return _importlib.import_module(f"catlearn.{name}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
