"""Rules for dropout and random draws. Each is a function of standard noise."""

from __future__ import annotations

from typing import Any

from catlearn.data.arrays import exact_number
from catlearn.interop.shared.rule_table import require
from catlearn.interop.torch.operations.rules import Call, rule
from catlearn.primitives.noise import dropout
from catlearn.primitives.tracer import Tracer


@rule("native_dropout")
def _dropout(call: Call, x: Tracer, rate: float, training: bool | None) -> Tracer:
    return x if training is False else dropout(x, rate)


@rule("bernoulli.p")
def _bernoulli(call: Call, like: Tracer, p: float = 0.5) -> Tracer:
    require(not call.is_whole, "of integers")
    if not p:
        return call.noise("uniform", 0) * 0
    return call.noise("keep", 1 - exact_number(p)) * p  # a dropout mask, without its scaling


@rule("randn randn_like")
def _standard_normal(call: Call, like: Any, **layout: Any) -> Tracer:
    return call.noise("normal", 0)


@rule("rand rand_like")
def _standard_uniform(call: Call, like: Any, **layout: Any) -> Tracer:
    return call.noise("uniform", 0)


@rule("normal.Tensor_float normal.float_Tensor normal.Tensor_Tensor normal.float_float")
def _normal(call: Call, mean: Any, std: Any = 1, size: Any = None, **layout: Any) -> Tracer:
    noise = call.noise("normal", 0)
    if isinstance(std, Tracer) or std != 1:
        noise = noise * std
    if isinstance(mean, Tracer) or mean != 0:
        noise = noise + mean
    return noise


@rule("normal_functional")
def _filled_normal(call: Call, like: Tracer, mean: float = 0, std: float = 1) -> Tracer:
    return _normal(call, mean, std)


@rule("uniform")
def _uniform(call: Call, like: Tracer, low: float = 0, high: float = 1) -> Tracer:
    return low + (exact_number(high) - exact_number(low)) * call.noise("uniform", 0)


@rule("exponential")
def _exponential(call: Call, like: Tracer, rate: float = 1) -> Tracer:
    noise = call.noise("uniform", 0)
    return -noise.combine("log1p", -noise) / rate
