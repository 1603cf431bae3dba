"""The places where PyTorch's gradient is not the derivative, written into the exported graph.

Export records values only. So wherever a tensor without a gradient meets one that has it, a stop
is written. Each custom `backward` and each hook is run on stand-ins for its gradients, which puts
its operations in the graph too.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, final

from catlearn.errors import InputError, shorten
from catlearn.interop.shared.rule_table import reachable
from catlearn.interop.torch.markers import change_of, stop_operation, with_reverse
from catlearn.interop.torch.recurrence import untraced
from catlearn.interop.torch.source import callers, intercepting, place_in
from catlearn.interop.torch.tensors import patched, pytorch, tensors_in

_REMOVE_IT = "Remove it while you import the module."
_NOT_IN_PLACE = "__index__", "__int__", "__invert__", "__iter__", "requires_grad_", "detach_"


class _Hooked(NamedTuple):
    """Clones of some tensors, and how to list the hooks on them, from gradients to gradients."""

    values: list[Any]
    hooks: Callable[[], list[Callable[[list[Any]], Any]]]
    what: str


class _Seen(NamedTuple):
    """A tensor that has a gradient, as it was when it was read behind autograd's back."""

    tensor: Any
    version: int
    history: Any


@final
class GradientWatch:
    """Sees a module's calls while it is exported."""

    def __init__(self, module: Any) -> None:
        self._module, self._thread = module, threading.get_ident()
        self._hooked: list[_Hooked] = []
        self._hooked_ids: dict[int, Any] = {}
        self._sources: dict[int, _Seen] = {}  # by id
        self._depth = 0  # inside a call of PyTorch, a custom function or a hook
        # Export swaps the parameters for tensors without their hooks.
        self._on_parameters = {
            name: hooks for name, x in module.named_parameters() if (hooks := _hooks_on(name, x))
        }

    @contextmanager
    def watching(self) -> Iterator[None]:
        # Function.apply is often bound before any import, so the method that it calls is patched.
        base = pytorch().autograd.Function.__base__

        def apply(function: Any, *args: Any, **kwargs: Any) -> Any:
            above: Any = super(base, function)
            run = partial(above.apply, *args, **kwargs)
            is_ours = threading.get_ident() == self._thread and not self._depth
            return self._apply(function, run, args) if is_ours else run()

        for name, hooks in self._on_parameters.items():
            clone = self._module.get_parameter(name).clone()
            self._hooked.append(_Hooked([clone], hooks.copy, f"the hook on {name}"))
        with (
            patched(base, "apply", classmethod(apply)),
            _keeping_saved_tensors(),
            intercepting(self._handle),
        ):
            yield

    def finish(self, outputs: list[Any]) -> tuple[list[Any], list[Any]]:
        """The tensors to export as the `outputs`, and others that hold the hooks."""
        history = self._checked_history(outputs)
        for seen in self._sources.values():
            if seen.history is None or seen.history in history:
                self._check_unchanged(seen.tensor)
        kept = []
        for values, hooks, what in reversed(self._hooked):  # as the way back meets them
            changes = sent = list(map(change_of, values))
            with self._going_back(what):
                for hook in hooks():
                    sent = sent if (result := hook(sent)) is None else list(result)
            if any(x is not change or x._version for x, change in zip(sent, changes, strict=True)):
                pairs = [pair for pair in zip(values, sent, strict=True) if pair[1] is not None]
                kept += with_reverse("hook", values, changes, pairs, is_hook=True)
        return list(map(self._stopped, outputs)), kept

    def _handle(self, function: Any, args: Any, kwargs: Any) -> Any:
        torch, name = pytorch(), getattr(function, "__name__", "")
        if function == torch.Tensor.data.__get__:
            function, name = torch.Tensor.detach, "detach"
        if self._depth or (
            name in ("__get__", "__set__") and function != torch.Tensor.data.__set__
        ):
            return untraced(function, args)(*args, **kwargs)
        given = tensors_in([args, kwargs])
        for tensor in given:
            self._check_unchanged(tensor)
        is_in_place = name.startswith(("__i", "__setitem")) or name[-1:] == "_" != name[:1]
        is_in_place &= name not in _NOT_IN_PLACE and bool(given)
        if is_in_place and not torch.is_grad_enabled() and given[0].grad_fn and args[0] is given[0]:
            return self._straight_through(function, args, kwargs)
        is_cutting = name in ("detach", "detach_", "__set__") or not torch.is_grad_enabled()
        if is_cutting:
            for tensor in given:
                self._note_source(tensor)
        if function == torch.Tensor.data.__set__:
            return self._assign(*args)
        if function == torch.Tensor.detach_:
            return args[0].copy_(stop_operation()(args[0].detach()))
        if function in (torch.autograd.grad, torch.Tensor.backward):
            raise self._refusal(
                "a derivative inside forward", "Take it afterwards, with gradient()."
            )
        if function == torch.Tensor.register_hook:
            self._note_hooks(args[0])
        if _hooks_saved_tensors() and not _is_called_by(torch.utils.checkpoint):
            raise self._refusal("saved_tensors_hooks", _REMOVE_IT)
        if self._sources and not is_cutting and len(given) > 1 and any(map(_has_gradient, given)):
            args, kwargs = self._with_stops(name, given[0] if is_in_place else None, args, kwargs)
        with self._inside():
            return untraced(function, args)(*args, **kwargs)

    def _straight_through(self, function: Any, args: Any, kwargs: Any) -> Any:
        """A change in place under `no_grad`, which gradients pass as if nothing had happened."""
        x, *rest = args
        with self._inside():
            new = x.detach().clone()
            function(new, *rest, **kwargs)
            with pytorch().enable_grad():
                old, change = x.clone(), change_of(x)
                return x.copy_(*with_reverse("straight through", [new], [change], [(old, change)]))

    def _with_stops(self, name: str, target: Any, args: Any, kwargs: Any) -> Any:
        """`target` is the tensor that the call changes in place, if there is one."""
        if (stopped := self._stopped(target)) is not target:
            target.copy_(stopped)
        # A batch norm changes its statistics in place too, and sends no gradient to them.
        kept = [target, *_statistics_in(name, args, kwargs)]

        def stop(x: Any) -> Any:
            return x if any(x is each for each in kept) else self._stopped(x)

        return pytorch().fx.node.map_aggregate((args, kwargs), stop)

    def _stopped(self, x: Any) -> Any:
        is_real = isinstance(x, pytorch().Tensor) and x.is_floating_point()
        is_cut = self._sources and is_real and not _has_gradient(x)
        return stop_operation()(x.detach()) if is_cut else x

    def _note_source(self, x: Any) -> None:
        if x.requires_grad:
            base = x if x._base is None else x._base
            self._sources[id(base)] = _Seen(base, base._version, base.grad_fn)

    def _assign(self, x: Any, value: Any) -> None:
        """``x.data = value``, which export cannot trace."""
        if x.shape != value.shape:
            raise self._refusal("a new shape for .data", "Keep the tensor at one shape.")
        x.detach().copy_(value.detach())

    def _check_unchanged(self, x: Any) -> None:
        seen = self._sources.get(id(x if x._base is None else x._base))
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
            what = f"the hook in {place_in(self._module, callers())}"
            self._hooked.append(_Hooked([x.clone()], partial(_on_one_tensor, hooks), what))

    def _apply(self, function: Any, run: Callable[[], Any], args: Sequence[Any]) -> Any:
        """A call of a custom `autograd.Function`."""
        torch = pytorch()
        if function is torch.utils.checkpoint.CheckpointFunction:  # which only saves memory
            return args[0](*args[2:])
        is_recorded = torch.is_grad_enabled()
        before = [x.clone() if _has_gradient(x) else None for x in args]
        for x in tensors_in(args):
            self._note_source(x)
        with self._inside():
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
        """By the id of each of a function's `values`, the same with its `backward`."""
        results = result if isinstance(result, tuple) else (result,)
        changes = {id(y): change_of(y) for y in values}
        with self._going_back(f"the backward of {name}"):
            sent = values[0].grad_fn.apply(*(changes.get(id(y), _no_change(y)) for y in results))
        sent = sent if isinstance(sent, tuple) else (sent,)
        pairs = [
            (x, g) for x, g in zip(inputs, sent, strict=False) if x is not None and g is not None
        ]
        joined = with_reverse(name, values, list(changes.values()), pairs)
        return dict(zip(changes, joined, strict=True))

    def _note_module_hooks(self, values: list[Any]) -> None:
        """PyTorch hangs a module's hooks on the node of an identity, once that has been applied."""
        hooks = _table_of_hooks(values[0].grad_fn.register_hook)

        def listed() -> list[Callable[[list[Any]], Any]]:
            return [lambda g, hook=hook: hook(tuple(g), tuple(g)) for hook in hooks.values()]  # type: ignore[misc]

        self._hooked.append(
            _Hooked([y.clone() for y in values], listed, "a module's backward hook")
        )

    def _checked_history(self, outputs: list[Any]) -> set[Any]:
        """Autograd's record, if it has no hook that cannot be run on stand-ins."""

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
    def _inside(self) -> Iterator[None]:
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    @contextmanager
    def _going_back(self, what: str) -> Iterator[None]:
        try:
            with self._inside(), pytorch().no_grad():
                yield
        except Exception as error:
            cause = shorten(str(error).strip().partition("\n")[0], 200).rstrip(".")
            raise InputError(
                f"Cannot trace {what}, so the net would not have the module's gradient: {cause}. "
                "Write it with tensor operations that do not branch on the gradient. To import the "
                "values alone, take it out."
            ) from error

    def _refusal(self, what: str, way_out: str) -> InputError:
        where = place_in(self._module, callers())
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
        patched(context, "save_for_backward", save),
        patched(context, "saved_tensors", property(saved)),
    ):
        yield


def _has_gradient(x: Any) -> bool:
    """A view that was made under `no_grad` asks for one, and passes none on."""
    asks = isinstance(x, pytorch().Tensor) and x.requires_grad
    return asks and (x._base is None or x.grad_fn is not None)


def _statistics_in(name: str, args: Any, kwargs: Any) -> list[Any]:
    if name not in ("batch_norm", "instance_norm"):
        return []
    return [*args[1:5], kwargs.get("running_mean"), kwargs.get("running_var")]


def _no_change(y: Any) -> Any:
    return pytorch().zeros_like(y) if isinstance(y, pytorch().Tensor) else None


def _hooks_on(name: str, parameter: Any) -> list[Callable[[list[Any]], Any]]:
    if not parameter.requires_grad:
        return []
    if _table_of_hooks(parameter.register_post_accumulate_grad_hook):
        raise InputError(f"{name} has a hook on its .grad, which cannot be traced. {_REMOVE_IT}")
    return _on_one_tensor(_table_of_hooks(parameter.register_hook))


def _on_one_tensor(table: dict[int, Any]) -> list[Callable[[list[Any]], Any]]:
    def call(hook: Any, changes: list[Any]) -> Any:
        return None if (result := hook(*changes)) is None else [result]

    return [partial(call, hook) for hook in table.values()]


def _table_of_hooks(register: Any) -> dict[int, Any]:
    """PyTorch does not list hooks, but the handle of a new one knows the table of them all."""
    with register(lambda *_: None) as handle:
        return handle.hooks_dict_ref()


def _hooks_saved_tensors() -> bool:
    try:
        with pytorch().autograd.graph.disable_saved_tensors_hooks("in use"):
            return False
    except RuntimeError:
        return True


def _is_called_by(library: Any) -> bool:
    return any(frame.filename == library.__file__ for frame in callers())
