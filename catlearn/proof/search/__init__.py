"""The search for a certificate: a list of steps that the kernel can check.

Nothing here is trusted. A mistake can lose a proof, but cannot give a false one.

Start with `certifier`, which tries algebra, then index notation (`arrays`), and then identities and
case analysis (`cases`). Steps are written down in a `transcript`. Terms are compared by their
normal forms: `rewriter` has the mechanism, and `normal_forms` adds what `signs`, `factors` and
`identities` know. `witness` finds a point that meets the conditions of a finished proof.
"""

__all__: list[str] = []
