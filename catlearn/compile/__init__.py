"""Evaluating a wiring: exactly with sympy, or as generated code on NumPy or JAX.

`evaluate` computes one value, by `exact` or by `program`. For generated code, `pipeline` runs the
`passes` and gives a `StraightLine`, which is a list of steps. From it,

- `program` writes one array expression for each step, which `jax_code` can also run under JAX, and
  which `jax_functions` makes differentiable there;
- `array_loop` and `scalar_loop` each write a whole training loop.

`backends` defines `Loop`, the interface to a compiled training step. `numpy_loop`, `jax_loop` and
`exact_loop` implement it.
"""
