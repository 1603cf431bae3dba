"""`Model`: the class that users extend."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from functools import cache, wraps
from types import new_class
from typing import Any, ClassVar, final

from catlearn._system import StrPath
from catlearn.categories.learn import Learn
from catlearn.categories.para import Para
from catlearn.categories.para_lens import ParaLens
from catlearn.compile.evaluate import evaluate
from catlearn.errors import CatlearnError, KindError, pluralise, read_whole_number, short_repr
from catlearn.formulas import Formulas
from catlearn.model import calls, prediction, trees
from catlearn.model.hints import type_parameters, unstated
from catlearn.model.methods import Method
from catlearn.model.rule import UpdateRule, unchanged
from catlearn.model.system import TracedModel, TracedPredict
from catlearn.model.values import read_leaves
from catlearn.training.run import Run
from catlearn.training.settings import Settings

_ARGUMENTS = {
    "predict": ("x", "p"),
    "loss": ("ys_pred", "ys"),
    "update": ("p", "g"),
    "inflate": ("p",),
    "deflate": ("s",),
}


class Model:
    """Extend it with these, written with no `self` and no decorator.

    - ``predict(x, p)``: the output for one example, given all the parameters.
    - ``loss(ys_pred, ys)``: one number for a batch.
    - ``update(p, g)``: the new value of one parameter entry, given its gradient.
    - Optionally ``inflate(p)`` and ``deflate(s)``, which add state to each entry and take it off.

    Every method can be called on the class or on an instance.
    """

    _type_arguments: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in _ARGUMENTS:
            found = inspect.getattr_static(cls, name, None)
            if callable(found) and not isinstance(found, _Direct):
                setattr(cls, name, _Direct(name, found))

    def __class_getitem__(cls, arguments: Any) -> type[Model]:
        model: Any = cls
        return _specialised(model, arguments if isinstance(arguments, tuple) else (arguments,))

    @classmethod
    def learn(
        cls,
        xs: Any,
        ys: Any,
        p: Any,
        revs: int,
        batch_size: int | None = None,
        *,
        debug: bool = False,
        seed: int = 0,
        exact: bool = False,
        **options: Any,
    ) -> Any:
        """The parameters after `revs` passes over the data, in the containers of `p`.

        With `debug` the result is ``(params, history)``. The history mirrors `p`, with each leaf
        replaced by the two inputs of `update`, stacked with one row for each update. `options` are
        `backend`, `progress`, `callback` and `devices`, as for `catlearn.train`.
        """
        options.update(seed=seed, exact=exact)
        system, run = _trained(cls, "learn", (xs, ys, p, revs, batch_size), options, bool(debug))
        return (run.params, system.history(run)) if debug else run.params

    @classmethod
    def train(
        cls, xs: Any, ys: Any, p: Any, revs: int, batch_size: int | None = None, **options: Any
    ) -> Run:
        """As `learn`, but the result is a run, which has `.losses` as well as `.params`."""
        return _trained(cls, "train", (xs, ys, p, revs, batch_size), options, False)[1]

    @classmethod
    def to_para(cls, x: Any, p: Any) -> Para:
        """`predict` as a morphism, for one example like `x`. It has a wire for each leaf of `p`."""
        predict = _method(cls, "predict", p)
        return TracedPredict(predict, read_leaves(predict.read(0, x, trees.tables)), p, 0).para

    @classmethod
    def to_learner(cls, x: Any, y: Any, p: Any) -> Learn:
        """The learner whose update is one step on one example. Its parameters are the `state`."""
        return TracedModel(_methods(cls, p), x, y, p, batched=False).parts(1).to_learner()

    @classmethod
    def to_step(cls, xs: Any, ys: Any, p: Any) -> ParaLens:
        """One step on all of `xs`: `predict` under `update`, then `loss`, as a parametric lens."""
        system = TracedModel(_methods(cls, p), xs, ys, p)
        return system.parts(system.rows).closed

    @classmethod
    def draw(cls, xs: Any, ys: Any, p: Any, path: StrPath | None = None, **style: Any) -> Any:
        """A picture of the whole training step."""
        return cls.to_step(xs, ys, p).draw(path, **style)

    @classmethod
    def formulas(cls) -> Formulas:
        """`update` as a formula, for one entry of a parameter and its gradient g."""
        return _rule(cls).formulas()

    @classmethod
    def leaves(cls, p: Any) -> tuple[Any, ...]:
        """The leaves of `p` in order: the parameters of `to_para`."""
        return tuple(_method(cls, "predict", p).read(1, p, trees.never).values)

    @classmethod
    def state(cls, p: Any) -> tuple[Any, ...]:
        """The leaves of `p`, each inflated, in one flat tuple: the parameters of `to_learner`."""
        values = read_leaves(_method(cls, "predict", p).read(1, p, trees.never))
        return evaluate(_rule(cls).inflation(values.signature().wires), values.arrays)


@final
class _Direct:
    """One of the five methods, as it is called from outside: with no `self`, on any values."""

    def __init__(self, name: str, function: Any) -> None:
        self.name = name
        self.function = function.__func__ if isinstance(function, staticmethod) else function

    def __get__(self, _: object, model: type[Model]) -> Callable[..., Any]:
        @wraps(self.function)
        def direct(*args: Any, **options: Any) -> Any:
            method = _checked(model, self.name, self.function, (*args, *options.values()))
            if self.name != "predict":
                return calls.call(method, args, options)
            many = options.pop("many", None)
            x, p, *_ = calls.bind(method, args, options)
            return prediction.predict(method, x, p, many)

        vars(direct).update(_original=self.function)
        return direct


@cache
def _specialised(model: type[Model], arguments: tuple[Any, ...]) -> type[Model]:
    """``M[float32]``: a subclass in whose annotations the type parameters have these values."""
    names = type_parameters(model)
    if len(names) != len(arguments):
        raise KindError(
            f"{model.__name__} has {pluralise(len(names), 'type parameter')}, not {len(arguments)}."
        )
    given = dict(zip(names, arguments, strict=True))
    inherited = {
        name: given.get(getattr(value, "__name__", ""), value)
        for name, value in model._type_arguments.items()
    }
    body = {"_type_arguments": inherited | given, "__module__": model.__module__}
    return new_class(model.__name__, (model,), exec_body=lambda names: names.update(body))


def _method(model: type[Model], name: str, p: Any = None) -> Method:
    found = inspect.getattr_static(model, name, None)
    if found is None:
        written = f"def {name}({', '.join(_ARGUMENTS[name])}): ..."
        raise KindError(f"{model.__name__} has no method {name}. Define it as `{written}`.")
    return _checked(model, name, found.function if isinstance(found, _Direct) else found, p)


def _checked(model: type[Model], name: str, function: Any, values: Any) -> Method:
    title, wanted = f"{model.__name__}.{name}", _ARGUMENTS[name]
    written = f"`def {name}({', '.join(wanted)})`"
    if not callable(function):
        raise KindError(f"{title} must be a plain function, {written}, not {short_repr(function)}.")
    # As in `update = Other.update`.
    function = getattr(function, "_original", function)
    signature = inspect.signature(function)
    if next(iter(signature.parameters), None) in ("self", "cls"):
        raise KindError(f"{title} takes no `self`. Write {written}.")
    listed = list(signature.parameters.values())
    if len(listed) < len(wanted) or not (
        all(each.kind <= each.POSITIONAL_OR_KEYWORD for each in listed[: len(wanted)])
        and all(each.default is not each.empty for each in listed[len(wanted) :])
    ):
        raise KindError(f"{title} takes ({', '.join(signature.parameters)}). Write {written}.")
    names: dict[str, Any] = {kind.__name__: kind for kind in _containers(values)}
    for base in model.__mro__:
        names |= type_parameters(base)
    return Method(function, title, model._type_arguments, names)


def _containers(values: Any) -> Iterator[type]:
    """An annotation that is text may name one of these, though it was defined inside a function."""
    pending = [trees.flatten(values, unstated(), "p", trees.lists).structure]
    while pending:
        structure = pending.pop()
        pending += structure.items
        if structure.kind is not None:
            yield structure.kind


def _rule_methods(model: type[Model]) -> dict[str, Method]:
    pair = [name for name in ("inflate", "deflate") if inspect.getattr_static(model, name, None)]
    if len(pair) == 1:
        (missing,) = {"inflate", "deflate"} - {*pair}
        raise KindError(
            f"{model.__name__} has {pair[0]} and no {missing}. Define both, to add state to each "
            "parameter and to take it off again, or neither."
        )
    methods = {name: _method(model, name) for name in ("update", *pair)}
    return {name: Method(unchanged, name) for name in ("inflate", "deflate")} | methods


def _rule(model: type[Model]) -> UpdateRule:
    return UpdateRule(**_rule_methods(model))


def _methods(model: type[Model], p: Any) -> dict[str, Method]:
    return {name: _method(model, name, p) for name in ("predict", "loss")} | _rule_methods(model)


def _trained(
    model: type[Model], name: str, given: tuple[Any, ...], options: dict[str, Any], debug: bool
) -> tuple[TracedModel, Run]:
    xs, ys, p, revs, batch_size = given
    known = ("seed", "exact", "backend", "progress", "callback", "devices")
    try:
        if unknown := [option for option in options if option not in known]:
            raise KindError(f"there is no option {unknown[0]!r}. There are {', '.join(known)}.")
        settings = Settings(
            epochs=read_whole_number(revs, "revs"), batch_size=batch_size, **options
        )
        system = TracedModel(_methods(model, p), xs, ys, p, exact=settings.exact)
        return system, system.train(settings, debug=debug)
    except CatlearnError as error:
        if not str(error).removeprefix("In ").startswith(model.__name__):
            error.args = (f"In {model.__name__}.{name}: {error}",)
        raise
