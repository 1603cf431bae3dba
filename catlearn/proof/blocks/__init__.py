"""Large nets, block by block, as hardware equivalence checkers do it. All of this is search.

    netlist       a diagram as one list of boxes that know their blocks, and its values in floats
    partners      which wires have the same values, up to layout
    sweep         going forward through the right side, proving each wire equal to its partner
    divergence    the first blocks in which two sides part
    points        inputs and weights at which to run the sides
    route         how `prove` uses these

`proof.kernel.overlay` checks the lemmas of a sweep, and how they are put together.
"""

__all__: list[str] = []
