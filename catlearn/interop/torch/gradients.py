"""Write into the exported graph the places where PyTorch's gradient is not the derivative.

Export records values only. So wherever a tensor without a gradient meets one that has it, a stop is
written. Each custom `backward` and each hook is run on stand-ins for its gradients, which puts its
operations in the graph too. The operations that hold these are in `markers`.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, final

from catlearn.errors import InputError, shorten
from catlearn.interop.shared.rule_table import reachable
from catlearn.interop.torch.markers import (
    change_of,
    replace_recurrent,
    stop_operation,
    with_reverse,
)
from catlearn.interop.torch.source import calling_frames, describe_call_site, intercepting
from catlearn.interop.torch.tensors import patching, pytorch, tensors_in

_REMOVE_IT = "Remove it while you import the module."
_NOT_IN_PLACE = "__index__", "__int__", "__invert__", "__iter__", "requires_grad_", "detach_"


class _Hooked(NamedTuple):
    """Some tensors that have backward hooks.

    Attributes:
        values: Clones of the tensors.
        hooks: Returns the hooks, once the forward pass has registered them all. Each takes a list
            of gradients, and returns new ones or None.
        what: Their description, for a message.
    """

    values: list[Any]
    hooks: Callable[[], list[Callable[[list[Any]], Any]]]
    what: str


class _Detached(NamedTuple):
    """A tensor that has a gradient, as it was when it was read without autograd recording that.

    `version` is its count of changes in place, and `history` its `grad_fn`.
    """

    tensor: Any
    version: int
    history: Any


@final
class GradientWatch:
    """Intercepts a module's calls while it is exported, and adds stops and reverse maps."""

    def __init__(self, module: Any) -> None:
        self._module, self._thread = module, threading.get_ident()
        self._hooked: list[_Hooked] = []
        self._hooked_ids: dict[int, Any] = {}
        self._detached: dict[int, _Detached] = {}  # by id
        self._depth = 0  # inside a call of PyTorch, a custom function or a hook
        # Export swaps the parameters for tensors without their hooks.
        self._parameter_hooks = {
            name: hooks for name, x in module.named_parameters() if (hooks := _hooks_on(name, x))
        }

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Intercept calls of PyTorch and of custom functions within the context."""
        # Function.apply is often bound before any import, so the method that it calls is patched.
        base = pytorch().autograd.Function.__base__

        def apply(function: Any, *args: Any, **kwargs: Any) -> Any:
            above: Any = super(base, function)
            run = partial(above.apply, *args, **kwargs)
            is_ours = threading.get_ident() == self._thread and not self._depth
            return self._apply_function(function, run, args) if is_ours else run()

        for name, hooks in self._parameter_hooks.items():
            clone = self._module.get_parameter(name).clone()
            self._hooked.append(_Hooked([clone], hooks.copy, f"the hook on {name}"))
        with (
            patching(base, "apply", classmethod(apply)),
            _keeping_saved_tensors(),
            intercepting(self._handle),
        ):
            yield

    def finish(self, outputs: list[Any]) -> tuple[list[Any], list[Any]]:
        """Trace the hooks. Return the tensors to export as `outputs`, and those that hold hooks."""
        history = self._checked_history(outputs)
        for seen in self._detached.values():
            if seen.history is None or seen.history in history:
                self._check_unchanged(seen.tensor)
        kept = []
        for values, hooks, what in reversed(self._hooked):  # in the backward pass's order
            changes = sent = list(map(change_of, values))
            with self._tracing_backward(what):
                for hook in hooks():
                    if (result := hook(sent)) is not None:
                        sent = list(result)
            if any(x is not change or x._version for x, change in zip(sent, changes, strict=True)):
                pairs = [pair for pair in zip(values, sent, strict=True) if pair[1] is not None]
                kept += with_reverse("hook", values, changes, pairs, is_hook=True)
        return list(map(self._stop_if_cut, outputs)), kept

    def _handle(self, function: Any, args: Any, kwargs: Any) -> Any:
        """Make an intercepted call, with whatever it needs to keep PyTorch's gradient."""
        torch, name = pytorch(), getattr(function, "__name__", "")
        if function == torch.Tensor.data.__get__:
            function, name = torch.Tensor.detach, "detach"
        sets_data = function == torch.Tensor.data.__set__
        if self._depth or (name in ("__get__", "__set__") and not sets_data):
            return replace_recurrent(function, args)(*args, **kwargs)
        given = tensors_in([args, kwargs])
        for tensor in given:
            self._check_unchanged(tensor)
        is_in_place = bool(given) and _is_in_place(name)
        if is_in_place and not torch.is_grad_enabled() and given[0].grad_fn and args[0] is given[0]:
            return self._straight_through(function, args, kwargs)
        is_cutting = name in ("detach", "detach_", "__set__") or not torch.is_grad_enabled()
        if is_cutting:
            for tensor in given:
                self._note_detached(tensor)
        if sets_data:
            return self._assign_data(*args)
        if function == torch.Tensor.detach_:
            return args[0].copy_(stop_operation()(args[0].detach()))
        if function == torch.Tensor.register_hook:
            self._note_hooks(args[0])
        self._check_supported(function)
        if self._detached and not is_cutting and len(given) > 1 and any(map(_has_gradient, given)):
            args, kwargs = self._with_stops(name, given[0] if is_in_place else None, args, kwargs)
        with self._not_watching():
            return replace_recurrent(function, args)(*args, **kwargs)

    def _check_supported(self, function: Any) -> None:
        """Refuse a call that takes a derivative, or that is made under `saved_tensors_hooks`."""
        torch = pytorch()
        if function in (torch.autograd.grad, torch.Tensor.backward):
            raise self._refusal(
                "a derivative inside forward", "Take it afterwards, with gradient()."
            )
        if _has_saved_tensors_hooks() and not _is_called_by(torch.utils.checkpoint):
            raise self._refusal("saved_tensors_hooks", _REMOVE_IT)

    def _straight_through(self, function: Any, args: Any, kwargs: Any) -> Any:
        """Make a change in place under `no_grad`, which gradients pass as if it were not there."""
        x, *rest = args
        with self._not_watching():
            new = x.detach().clone()
            function(new, *rest, **kwargs)
            with pytorch().enable_grad():
                old, change = x.clone(), change_of(x)
                return x.copy_(*with_reverse("straight through", [new], [change], [(old, change)]))

    def _with_stops(self, name: str, target: Any, args: Any, kwargs: Any) -> Any:
        """Return a call's arguments, with a stop on each real tensor that has no gradient.

        `target` is the tensor that the call changes in place, if there is one.
        """
        if (stopped := self._stop_if_cut(target)) is not target:
            target.copy_(stopped)
        # A batch norm changes its statistics in place too, and sends no gradient to them.
        kept = [target, *_statistics_in(name, args, kwargs)]

        def stop(x: Any) -> Any:
            return x if any(x is each for each in kept) else self._stop_if_cut(x)

        return pytorch().fx.node.map_aggregate((args, kwargs), stop)

    def _stop_if_cut(self, x: Any) -> Any:
        """Return `x`, behind a stop if it may have been cut off from its gradient."""
        is_real = isinstance(x, pytorch().Tensor) and x.is_floating_point()
        is_cut = self._detached and is_real and not _has_gradient(x)
        return stop_operation()(x.detach()) if is_cut else x

    def _note_detached(self, x: Any) -> None:
        if x.requires_grad:
            base = x if x._base is None else x._base
            self._detached[id(base)] = _Detached(base, base._version, base.grad_fn)

    def _assign_data(self, x: Any, value: Any) -> None:
        """Carry out ``x.data = value``, which export cannot trace."""
        if x.shape != value.shape:
            raise self._refusal("a new shape for .data", "Keep the tensor at one shape.")
        x.detach().copy_(value.detach())

    def _check_unchanged(self, x: Any) -> None:
        """Refuse a tensor with a gradient that was changed in place unseen by autograd."""
        seen = self._detached.get(id(x if x._base is None else x._base))
        if seen and seen.tensor._version != seen.version and seen.tensor.grad_fn is seen.history:
            raise self._refusal(
                "a change in place, through .data, detach or no_grad, to a tensor that has a "
                "gradient",
                "Compute a new tensor, as in x + (new - x).detach(), or change a weight between "
                "steps.",
            )

    def _note_hooks(self, x: Any) -> None:
        if x.requires_grad and id(x) not in self._hooked_ids:
            self._hooked_ids[id(x)] = x
            hooks = _table_of_hooks(x.register_hook)
            what = f"the hook in {describe_call_site(self._module, calling_frames())}"
            self._hooked.append(_Hooked([x.clone()], partial(_adapt_tensor_hooks, hooks), what))

    def _apply_function(self, function: Any, run: Callable[[], Any], args: Sequence[Any]) -> Any:
        """Call a custom `autograd.Function`, by `run`, and attach its `backward` to the results."""
        torch = pytorch()
        if function is torch.utils.checkpoint.CheckpointFunction:  # which only saves memory
            return args[0](*args[2:])
        is_recorded = torch.is_grad_enabled()
        before = [x.clone() if _has_gradient(x) else None for x in args]
        for x in tensors_in(args):
            self._note_detached(x)
        with self._not_watching():
            result = run()
            values = [y for y in tensors_in(result) if is_recorded and y.requires_grad]
            if values and function is torch.nn.modules._functions.BackwardHookFunction:
                self._note_module_hooks(values)
                return result
            name = function.__name__
            joined = self._with_backward(name, result, values, before) if values else {}

        def final(y: Any) -> Any:
            if id(y) not in joined:
                return y
            return y.copy_(joined[id(y)]) if any(y is x for x in args) else joined[id(y)]

        return tuple(map(final, result)) if isinstance(result, tuple) else final(result)

    def _with_backward(
        self, name: str, result: Any, values: list[Any], inputs: list[Any]
    ) -> dict[int, Any]:
        """Trace a custom function's `backward`. Return, by id, copies of `values` that have it.

        `values` are the tensors in `result` that have gradients. `inputs` has a clone of each
        argument that has one, and None for the others.
        """
        results = result if isinstance(result, tuple) else (result,)
        changes = {id(y): change_of(y) for y in values}
        with self._tracing_backward(f"the backward of {name}"):
            sent = values[0].grad_fn.apply(*(changes.get(id(y), _zero_change(y)) for y in results))
        sent = sent if isinstance(sent, tuple) else (sent,)
        pairs = [
            (x, g) for x, g in zip(inputs, sent, strict=False) if x is not None and g is not None
        ]
        joined = with_reverse(name, values, list(changes.values()), pairs)
        return dict(zip(changes, joined, strict=True))

    def _note_module_hooks(self, values: list[Any]) -> None:
        """Note a module's hooks, which PyTorch hangs on an identity's node after applying it."""
        hooks = _table_of_hooks(values[0].grad_fn.register_hook)

        def listed() -> list[Callable[[list[Any]], Any]]:
            return [lambda g, hook=hook: hook(tuple(g), tuple(g)) for hook in hooks.values()]  # type: ignore[misc]

        self._hooked.append(
            _Hooked([y.clone() for y in values], listed, "a module's backward hook")
        )

    def _checked_history(self, outputs: list[Any]) -> set[Any]:
        """Return the nodes of autograd's record. Refuse hooks on them, which cannot be traced."""

        def earlier(function: Any) -> list[Any]:
            return [each for each, _ in function.next_functions if each is not None]

        history = reachable(filter(None, (y.grad_fn for y in outputs)), earlier)
        for function in history:
            name = function.name().removesuffix("Backward")
            ways = function.register_hook, function.register_prehook
            if name != "BackwardHookFunction" and any(map(_table_of_hooks, ways)):
                raise self._refusal(
                    f"the hook on autograd's node {name}",
                    "Use Tensor.register_hook or Module.register_full_backward_hook.",
                )
        return history

    @contextmanager
    def _not_watching(self) -> Iterator[None]:
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    @contextmanager
    def _tracing_backward(self, what: str) -> Iterator[None]:
        """Run a hook or a `backward` unwatched and without gradients, and explain any failure."""
        try:
            with self._not_watching(), pytorch().no_grad():
                yield
        except Exception as error:
            cause = shorten(str(error).strip().partition("\n")[0], 200).rstrip(".")
            raise InputError(
                f"Cannot trace {what}, so the net would not have the module's gradient: {cause}. "
                "Write it with tensor operations that do not branch on the gradient. To import the "
                "values alone, take it out."
            ) from error

    def _refusal(self, what: str, way_out: str) -> InputError:
        where = describe_call_site(self._module, calling_frames())
        return InputError(f"In {where}, no diagram has PyTorch's gradient after {what}. {way_out}")


@contextmanager
def _keeping_saved_tensors() -> Iterator[None]:
    """Give a custom backward the very tensors that were saved. Export would not know a copy."""
    context, thread = pytorch().autograd.function.BackwardCFunction, threading.get_ident()

    def save(ctx: Any, *tensors: Any) -> None:
        ctx.to_save = tensors
        if threading.get_ident() == thread:
            ctx.as_they_were_saved = tensors

    def saved(ctx: Any) -> Any:
        inherited: Any = super(context, ctx)
        return vars(ctx).get("as_they_were_saved") or inherited.saved_tensors

    with (
        patching(context, "save_for_backward", save),
        patching(context, "saved_tensors", property(saved)),
    ):
        yield


def _is_in_place(name: str) -> bool:
    """Return whether this names a change of entries in place, as ``add_`` or ``__iadd__`` does."""
    if name in _NOT_IN_PLACE:
        return False
    is_method = name.endswith("_") and not name.startswith("_")
    return is_method or name.startswith(("__i", "__setitem"))


def _has_gradient(x: Any) -> bool:
    """Return whether a gradient at `x` is passed on.

    A view that was made under `no_grad` asks for one, and passes none on.
    """
    asks = isinstance(x, pytorch().Tensor) and x.requires_grad
    return asks and (x._base is None or x.grad_fn is not None)


def _statistics_in(name: str, args: Any, kwargs: Any) -> list[Any]:
    """Return the arguments of a norm that may be its running statistics."""
    if name not in ("batch_norm", "instance_norm"):
        return []
    return [*args[1:5], kwargs.get("running_mean"), kwargs.get("running_var")]


def _zero_change(y: Any) -> Any:
    return pytorch().zeros_like(y) if isinstance(y, pytorch().Tensor) else None


def _hooks_on(name: str, parameter: Any) -> list[Callable[[list[Any]], Any]]:
    """Return the hooks on a parameter, in the form that `_Hooked` lists."""
    if not parameter.requires_grad:
        return []
    if _table_of_hooks(parameter.register_post_accumulate_grad_hook):
        raise InputError(f"{name} has a hook on its .grad, which cannot be traced. {_REMOVE_IT}")
    return _adapt_tensor_hooks(_table_of_hooks(parameter.register_hook))


def _adapt_tensor_hooks(table: dict[int, Any]) -> list[Callable[[list[Any]], Any]]:
    """Return the hooks of one tensor as functions of a list of gradients."""

    def call(hook: Any, changes: list[Any]) -> Any:
        return None if (result := hook(*changes)) is None else [result]

    return [partial(call, hook) for hook in table.values()]


def _table_of_hooks(register: Any) -> dict[int, Any]:
    """Return the hooks that were added with the method `register`.

    PyTorch does not list them, but the handle of a new one knows the table of them all.
    """
    with register(lambda *_: None) as handle:
        return handle.hooks_dict_ref()


def _has_saved_tensors_hooks() -> bool:
    try:
        with pytorch().autograd.graph.disable_saved_tensors_hooks("in use"):
            return False
    except RuntimeError:
        return True


def _is_called_by(library: Any) -> bool:
    """Return whether the intercepted call is made from within this Python module."""
    return any(frame.filename == library.__file__ for frame in calling_frames())
