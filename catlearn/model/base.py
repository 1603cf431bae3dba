"""`Model`: the class that users extend."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from types import new_class
from typing import Any, ClassVar, Unpack, final

from catlearn._system import StrPath
from catlearn.categories.learn import Learn
from catlearn.categories.para import Para
from catlearn.categories.para_lens import ParaLens
from catlearn.compile.evaluate import evaluate
from catlearn.drawing.options import DrawOptions
from catlearn.errors import CatlearnError, KindError, pluralise, read_whole_number, short_repr
from catlearn.formulas import Formulas
from catlearn.model import calls, prediction, trees
from catlearn.model.hints import no_hint, type_parameters
from catlearn.model.leaves import read_leaves
from catlearn.model.methods import Method
from catlearn.model.traced_model import TracedModel, TracedPredict
from catlearn.model.update_rule import UpdateRule, identity
from catlearn.training.run import Run
from catlearn.training.settings import Settings

_ARGUMENTS = {
    "predict": ("x", "p"),
    "loss": ("ys_pred", "ys"),
    "update": ("p", "g"),
    "inflate": ("p",),
    "deflate": ("s",),
}
_OPTIONS = "seed", "exact", "backend", "progress", "callback", "devices"


class Model:
    """The base class of a model, which is written as methods with no `self` and no decorator.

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
            if callable(found) and not isinstance(found, _MethodDescriptor):
                setattr(cls, name, _MethodDescriptor(name, found))

    def __class_getitem__(cls, arguments: Any) -> type[Model]:
        model: Any = cls
        return _specialise(model, arguments if isinstance(arguments, tuple) else (arguments,))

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
        """Return the parameters after `revs` passes over the data, in the containers of `p`.

        Args:
            xs: The inputs, a row for each example. A dict, a dataclass or a tuple of arrays is
                several inputs.
            ys: The targets, likewise.
            p: The starting parameters: numbers and arrays, in any nesting of tuples, lists, dicts,
                named tuples and dataclasses.
            revs: The number of passes over the data.
            batch_size: Rows in each update. None is all of them.
            debug: Whether to return the history too.
            seed: Of the order of the rows, and of any noise.
            exact: Compute with fractions and symbols.
            options: `backend`, `progress`, `callback` and `devices`, as for `catlearn.train`.

        Returns:
            The parameters, or with `debug` ``(params, history)``. The history mirrors `p`, with
            each leaf replaced by the two inputs of `update`, stacked with a row for each update.

        Raises:
            InputError: The data or the parameters do not fit the methods or their annotations.
            KindError: A method is missing or has other arguments, or an option is unknown.
            DivergenceError: A parameter or the loss became infinite or nan.
        """
        with _name_in_errors(cls, "learn"):
            settings = _read_settings(revs, batch_size, options | {"seed": seed, "exact": exact})
            traced = TracedModel(_all_methods(cls, p), xs, ys, p, exact=settings.exact)
            run = traced.train(settings, debug=bool(debug))
        return (run.params, traced.history(run)) if debug else run.params

    @classmethod
    def train(
        cls, xs: Any, ys: Any, p: Any, revs: int, batch_size: int | None = None, **options: Any
    ) -> Run:
        """Train as `learn` does, and return the run, which has `.losses` as well as `.params`.

        Args:
            xs: The inputs, a row for each example.
            ys: The targets, likewise.
            p: The starting parameters.
            revs: The number of passes over the data.
            batch_size: Rows in each update. None is all of them.
            options: Any other option of `learn` but `debug`.

        Raises:
            CatlearnError: Any error that `learn` raises.
        """
        with _name_in_errors(cls, "train"):
            settings = _read_settings(revs, batch_size, options)
            traced = TracedModel(_all_methods(cls, p), xs, ys, p, exact=settings.exact)
            return traced.train(settings, debug=False)

    @classmethod
    def to_para(cls, x: Any, p: Any) -> Para:
        """Return `predict` as a morphism, with a parameter wire for each leaf of `p`.

        Args:
            x: One example, which gives the wires of the inputs.
            p: Parameters, of which only the containers and the shapes matter.
        """
        predict = _find_method(cls, "predict", p)
        return TracedPredict(
            predict, read_leaves(predict.read(0, x, trees.is_array_in_data)), p, 0
        ).para

    @classmethod
    def to_learner(cls, x: Any, y: Any, p: Any) -> Learn:
        """Return the learner whose update is a step on one example. Its parameters are `state`.

        Args:
            x: One example, which gives the wires of the inputs.
            y: Its target.
            p: Parameters, of which only the containers and the shapes matter.

        Raises:
            CompositionError: `y` is not on the same wires as the output of `predict`.
        """
        return TracedModel(_all_methods(cls, p), x, y, p, batched=False).parts(1).to_learner()

    @classmethod
    def to_step(cls, xs: Any, ys: Any, p: Any) -> ParaLens:
        """Return a step on all of `xs` as a parametric lens: `predict` under `update`, then `loss`.

        Args:
            xs: The inputs, a row for each example.
            ys: The targets, likewise.
            p: Parameters, of which only the containers and the shapes matter.
        """
        traced = TracedModel(_all_methods(cls, p), xs, ys, p)
        return traced.parts(traced.n_rows).closed

    @classmethod
    def draw(
        cls, xs: Any, ys: Any, p: Any, path: StrPath | None = None, **options: Unpack[DrawOptions]
    ) -> Any:
        """Draw the whole training step, `to_step`.

        Args:
            xs: The inputs, a row for each example.
            ys: The targets, likewise.
            p: Parameters, of which only the containers and the shapes matter.
            path: A file to write the picture to.
            **options: Options of a picture, as for a morphism's `draw`.

        Returns:
            The drawing.
        """
        return cls.to_step(xs, ys, p).draw(path, **options)

    @classmethod
    def formulas(cls) -> Formulas:
        """Return `update` as a formula, for one entry of a parameter and its gradient g."""
        return _update_rule(cls).formulas()

    @classmethod
    def leaves(cls, p: Any) -> tuple[Any, ...]:
        """Return the leaves of `p` in order, which are the parameters of `to_para`.

        Args:
            p: Parameters, in their containers.
        """
        return tuple(_find_method(cls, "predict", p).read(1, p, trees.is_array_in_params).values)

    @classmethod
    def state(cls, p: Any) -> tuple[Any, ...]:
        """Return the inflated leaves of `p` in one flat tuple: the parameters of `to_learner`.

        Args:
            p: Parameters, in their containers.
        """
        values = read_leaves(_find_method(cls, "predict", p).read(1, p, trees.is_array_in_params))
        return evaluate(_update_rule(cls).inflation(values.pytree_type().wires), values.arrays)


@final
class _MethodDescriptor:
    """Wraps one of the five methods, so that it can be called on any values with no `self`."""

    def __init__(self, name: str, function: Any) -> None:
        self.name = name
        self.function = function.__func__ if isinstance(function, staticmethod) else function

    def __get__(self, _: object, model: type[Model]) -> Callable[..., Any]:
        @wraps(self.function)
        def direct(*args: Any, **options: Any) -> Any:
            method = _read_method(model, self.name, self.function, (*args, *options.values()))
            if self.name != "predict":
                return calls.call(method, args, options)
            many = options.pop("many", None)
            x, p, *_ = calls.bind(method, args, options)
            return prediction.predict(method, x, p, many)

        vars(direct).update(_original=self.function)
        return direct


@cache
def _specialise(model: type[Model], arguments: tuple[Any, ...]) -> type[Model]:
    """Return ``M[float32]``: a subclass in which the type parameters have these values."""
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


def _find_method(model: type[Model], name: str, p: Any = None) -> Method:
    """Return the model's method of that name. Its annotations may name the containers of `p`."""
    found = inspect.getattr_static(model, name, None)
    if found is None:
        written = f"def {name}({', '.join(_ARGUMENTS[name])}): ..."
        raise KindError(f"{model.__name__} has no method {name}. Define it as `{written}`.")
    return _read_method(
        model, name, found.function if isinstance(found, _MethodDescriptor) else found, p
    )


def _read_method(model: type[Model], name: str, function: Any, values: Any) -> Method:
    """Check that `function` can serve as the method `name`, and read its annotations."""
    title, wanted = f"{model.__name__}.{name}", _ARGUMENTS[name]
    written = f"`def {name}({', '.join(wanted)})`"
    if not callable(function):
        raise KindError(f"{title} must be a plain function, {written}, not {short_repr(function)}.")
    # As in `update = Other.update`.
    function = getattr(function, "_original", function)
    signature = inspect.signature(function)
    if next(iter(signature.parameters), None) in ("self", "cls"):
        raise KindError(f"{title} takes no `self`. Write {written}.")
    if not _takes_arguments(signature, len(wanted)):
        raise KindError(f"{title} takes ({', '.join(signature.parameters)}). Write {written}.")
    names: dict[str, Any] = {kind.__name__: kind for kind in _container_types(values)}
    for base in model.__mro__:
        names |= type_parameters(base)
    return Method(function, title, model._type_arguments, names)


def _takes_arguments(signature: inspect.Signature, count: int) -> bool:
    """Return whether the first `count` arguments go by position, and any others have defaults."""
    arguments = list(signature.parameters.values())
    return (
        len(arguments) >= count
        and all(each.kind <= each.POSITIONAL_OR_KEYWORD for each in arguments[:count])
        and all(each.default is not each.empty for each in arguments[count:])
    )


def _container_types(values: Any) -> Iterator[type]:
    """Yield the class of each container in `values`.

    An annotation that is text may name one of these, even one that was defined inside a function.
    """
    pending = [trees.flatten(values, no_hint(), "p", trees.is_array_in_results).structure]
    while pending:
        structure = pending.pop()
        pending += structure.items
        if structure.kind is not None:
            yield structure.kind


def _rule_methods(model: type[Model]) -> dict[str, Method]:
    """Return `update`, `inflate` and `deflate`. The last two are the identity by default."""
    pair = [name for name in ("inflate", "deflate") if inspect.getattr_static(model, name, None)]
    if len(pair) == 1:
        (missing,) = {"inflate", "deflate"} - {*pair}
        raise KindError(
            f"{model.__name__} has {pair[0]} and no {missing}. Define both, to add state to each "
            "parameter and to take it off again, or neither."
        )
    defaults = {name: Method(identity, name) for name in ("inflate", "deflate")}
    return defaults | {name: _find_method(model, name) for name in ("update", *pair)}


def _update_rule(model: type[Model]) -> UpdateRule:
    return UpdateRule(**_rule_methods(model))


def _all_methods(model: type[Model], p: Any) -> dict[str, Method]:
    return {name: _find_method(model, name, p) for name in ("predict", "loss")} | _rule_methods(
        model
    )


def _read_settings(revs: int, batch_size: int | None, options: dict[str, Any]) -> Settings:
    for option in options:
        if option not in _OPTIONS:
            raise KindError(f"there is no option {option!r}. There are {', '.join(_OPTIONS)}.")
    return Settings(epochs=read_whole_number(revs, "revs"), batch_size=batch_size, **options)


@contextmanager
def _name_in_errors(model: type[Model], method: str) -> Iterator[None]:
    """Add the name of `method` to any error of ours that does not begin with the model's name."""
    try:
        yield
    except CatlearnError as error:
        if not str(error).removeprefix("In ").startswith(model.__name__):
            error.args = (f"In {model.__name__}.{method}: {error}",)
        raise
