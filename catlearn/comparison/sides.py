"""The things that can be compared. Each has a diagram, and can be run without that diagram."""

from __future__ import annotations

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, final

import numpy as np

from catlearn.categories.para import Para
from catlearn.comparison.examples import Example
from catlearn.data.arrays import Array
from catlearn.diagram.objects import format_wires
from catlearn.diagram.terms import Diagram
from catlearn.errors import CatlearnError, InputError, KindError, pluralise, short_repr
from catlearn.interop.onnx.running import OnnxFile, draw_example
from catlearn.interop.torch import from_torch
from catlearn.interop.torch.arguments import call_arguments, input_names, map_tensors
from catlearn.interop.torch.functions import as_module
from catlearn.interop.torch.side_effects import restoring, silencing
from catlearn.interop.torch.tensors import array_of, is_on_meta, pytorch, submodules, tensors_in
from catlearn.primitives.autodiff import reverse_derivative
from catlearn.proof.blocks.netlist import Netlist

Arrays = Sequence[Array]


class Side(ABC):
    """One of the two networks.

    Attributes:
        role: "reference" or "candidate".
        net: Its diagram, or None if it has none.
        weights: The value of each parameter of `net`, or None on the meta device.
        positions: For each input of `net`, its position among the example's arrays.
        notes: What the user should know about how it was read.
    """

    is_half = False  # whether a run has given floats of half precision
    takes_weights = True  # whether `run` can use other weights than its own

    def __init__(self, role: str) -> None:
        self.role = role
        self.net: Para | None = None
        self.weights: list[Array] | None = []
        self.positions: list[int] = []
        self.notes: list[str] = []

    def draw_example(self, other: Side) -> Any:
        """Return inputs that fit, and `other` too if it can, or None if that is not known."""
        return None

    @abstractmethod
    def load(self, example: Example) -> None:
        """Set `net`, `weights` and `positions`."""

    @abstractmethod
    def run(self, inputs: Arrays, weights: Arrays | None) -> list[Array]:
        """Return the outputs, given the example's arrays and weights other than its own, if any."""

    def pull_back(self, inputs: Arrays, weights: Arrays | None, changes: Arrays) -> list[Array]:
        """Return the gradient of each source of `net`, given a change for each output."""
        assert self.net is not None
        own = self.weights if weights is None else weights
        sources = [*(own or ()), *(inputs[k] for k in self.positions), *changes]
        return Netlist.of(reverse_derivative(self.net._wiring)).run(sources)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Within the context the side is ready to be loaded and run. After it, it is as it was."""
        yield

    @contextmanager
    def _noting_warnings(self) -> Iterator[None]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            yield
        about = (str(each.message) for each in caught or () if each.category is UserWarning)
        self.notes += [f"Of the {self.role}: {message}" for message in about]

    def _check_count(self, count: int, example: Example) -> None:
        if count != len(example.arrays):
            raise InputError(
                f"The {self.role} takes {pluralise(count, 'input')}, and the example has "
                f"{pluralise(len(example.arrays), 'array')}."
            )


def read_side(source: Any, role: str) -> Side:
    """Return the side for what the user passed."""
    if isinstance(source, str | os.PathLike):
        return _OnnxSide(source, role)
    if isinstance(source, tuple) and len(source) == 2 and isinstance(source[0], Para):
        return _DiagramSide(*source, role)
    if type(source) is Para and not source.params:
        return _DiagramSide(source, (), role)
    if callable(source) and not isinstance(source, Diagram | type):
        return _TorchSide(source, role)
    raise KindError(
        f"The {role} is a PyTorch module or function, the path of an ONNX file, or a pair "
        f"(net, params) of a Para and its parameters. It is not {short_repr(source)}."
    )


@final
class _TorchSide(Side):
    def __init__(self, source: Any, role: str) -> None:
        super().__init__(role)
        self._module = as_module(source)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        training = [part for part in submodules(self._module) if part.training]
        changes_with_mode = ("Dropout", "BatchNorm")
        if any(word in type(part).__name__ for part in training for word in changes_with_mode):
            self.notes.append(f"The {self.role} is in training mode, and is read as after eval().")
        try:
            for part in training:
                part.training = False
            yield
        finally:
            for part in training:
                part.training = True

    def load(self, example: Example) -> None:
        self._example, self.positions = example, list(range(len(example.arrays)))
        tensors = example.as_tensors(example.arrays)
        self._names = [name for name, x in self._module.named_parameters() if x.requires_grad]
        if not any(example.names):
            example.names = input_names(self._module, *call_arguments(tensors))
        try:
            with self._noting_warnings():
                self.net, p = from_torch(self._module, tensors, state=False)
        except CatlearnError as failure:
            if is_on_meta(self._module) or not self._runs(example):
                raise type(failure)(f"The {self.role} cannot be read. {failure}") from failure
            self.notes.append(f"The {self.role} has no diagram, so it is only tested. {failure}")
            return
        self.weights = None if p is None else list(map(np.asarray, p))

    def _runs(self, example: Example) -> bool:
        try:
            return bool(self.run(example.arrays, None))
        except Exception:  # the import's own error says why
            return False

    def run(self, inputs: Arrays, weights: Arrays | None) -> list[Array]:
        with pytorch().no_grad():
            outputs, _ = self._call(inputs, weights, differentiable=False)
        self.is_half |= any(y.is_floating_point() and y.element_size() < 4 for y in outputs)
        return list(map(array_of, outputs))

    def pull_back(self, inputs: Arrays, weights: Arrays | None, changes: Arrays) -> list[Array]:
        torch = pytorch()
        with torch.inference_mode(False), torch.enable_grad():
            outputs, sources = self._call(inputs, weights, differentiable=True)
            pairs = zip(outputs, changes, strict=True)
            totals = [(y * torch.tensor(d).to(y)).sum() for y, d in pairs if y.requires_grad]
            wanted = [x for x in sources if x.requires_grad]
            sent = torch.autograd.grad(totals, wanted, allow_unused=True) if totals else []
        found = {
            id(x): change for x, change in zip(wanted, sent, strict=False) if change is not None
        }
        return [array_of(found[id(x)]) if id(x) in found else np.zeros(x.shape) for x in sources]

    def _call(
        self, inputs: Arrays, weights: Arrays | None, *, differentiable: bool
    ) -> tuple[list[Any], list[Any]]:
        """Call the module, leaving it as it was. Return its outputs, and its sources."""
        torch, module = pytorch(), self._module
        own = dict(module.named_parameters())
        state = {name: x.clone() for name, x in module.named_buffers()}
        for name, array in zip(self._names, weights or (), strict=False):
            device = "cpu" if own[name].is_meta else own[name].device
            tensor = torch.tensor(np.asarray(array), dtype=own[name].dtype, device=device)
            own[name] = state[name] = tensor.requires_grad_(differentiable)
        leaves: list[Any] = []

        def track(x: Any) -> Any:
            leaves.append(x.requires_grad_(differentiable and x.is_floating_point()))
            return x.clone()  # which the module may change in place

        args, kwargs = map_tensors(track, call_arguments(self._example.as_tensors(inputs)))
        with silencing(), restoring(module), torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)  # so that equal noise is drawn alike
            result = torch.func.functional_call(module, state, args, kwargs)
        return tensors_in(result), [*(own[name] for name in self._names), *leaves]


@final
class _OnnxSide(Side):
    takes_weights = False

    def __init__(self, path: Any, role: str) -> None:
        super().__init__(role)
        self._file = OnnxFile(path)

    def draw_example(self, other: Side) -> Any:
        files = [side._file for side in (self, other) if isinstance(side, _OnnxSide)]
        example, has_chosen = draw_example(files, {})
        if has_chosen:
            shapes = ", ".join(f"{name} is {x.shape}" for name, x in example.items())
            self.notes.append(f"Some lengths are open, and the result is for these: {shapes}.")
        return example

    def load(self, example: Example) -> None:
        names = list(self._file.inputs)
        if set(names) <= set(example.names) and len(set(example.names)) == len(example.names):
            self.positions = list(map(example.names.index, names))
        else:
            self._check_count(len(names), example)
            self.positions = list(range(len(names)))
        self._inputs = dict(zip(names, self.positions, strict=True))
        shapes = {name: example.arrays[k].shape for name, k in self._inputs.items()}
        try:
            with self._noting_warnings():
                self.net, p = self._file.translate(shapes).warn_and_unpack()
        except InputError as failure:
            try:
                self.run(example.arrays, None)
            except Exception:  # of whichever runtime
                raise InputError(f"The {self.role} cannot be read. {failure}") from None
            self.notes.append(f"The {self.role} has no diagram, so it is only tested. {failure}")
            return
        self.weights = list(map(np.asarray, p))

    def run(self, inputs: Arrays, weights: Arrays | None) -> list[Array]:
        outputs = self._file.run({name: inputs[k] for name, k in self._inputs.items()})
        self.is_half |= any(y.dtype == np.float16 for y in outputs)
        return outputs


@final
class _DiagramSide(Side):
    def __init__(self, net: Para, params: Any, role: str) -> None:
        super().__init__(role)
        self.net, self._values = net, Netlist.of(net._wiring)
        self.weights = None if params is None and net.params else _read_params(net, params, role)

    def draw_example(self, other: Side) -> Any:
        assert self.net is not None
        draw, wires = np.random.default_rng(0), self.net._wiring.input_types
        if not all(type(n) is int for wire in wires for n in wire.shape):
            raise InputError(f"The {self.role} has dims. Fix them first, as in net.at(n=4).")
        return tuple(
            np.zeros(w.shape, np.int64) if w.is_whole else np.asarray(draw.standard_normal(w.shape))
            for w in wires
        )

    def load(self, example: Example) -> None:
        assert self.net is not None
        wires = self.net._wiring.input_types
        self._check_count(len(wires), example)
        self.positions = list(range(len(wires)))
        if [wire.shape for wire in wires] != [x.shape for x in example.arrays]:
            shapes = ", ".join(str(x.shape) for x in example.arrays)
            raise InputError(
                f"The {self.role} takes {format_wires(wires)}, and the example has shapes {shapes}."
            )

    def run(self, inputs: Arrays, weights: Arrays | None) -> list[Array]:
        return self._values.run([*((self.weights if weights is None else weights) or ()), *inputs])


def _read_params(net: Para, params: Any, role: str) -> list[Array]:
    """Return a net's parameters as arrays, from a tuple or from a dict by name."""
    wiring = net._wiring
    if isinstance(params, Mapping) and set(params) == set(wiring.param_names):
        params = [params[name] for name in wiring.param_names]
    try:
        given = params if isinstance(params, tuple | list) else [] if params is None else [params]
        arrays = [np.asarray(x) for x in given]
        arrays = [x.astype(float) if x.dtype.kind not in "fi" else x for x in arrays]
    except (TypeError, ValueError):
        raise KindError(
            f"The {role}'s parameters must be numbers, not {short_repr(params)}."
        ) from None
    if [x.shape for x in arrays] != [wire.shape for wire in wiring.param_types]:
        raise InputError(
            f"The {role}'s parameters are {format_wires(wiring.param_types)}, and the values given "
            f"have shapes {short_repr([x.shape for x in arrays])}."
        )
    return arrays
