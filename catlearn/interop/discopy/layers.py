"""List the boxes in DisCoPy's layers, and refuse those that catlearn cannot read."""

from __future__ import annotations

from typing import Any

from catlearn.errors import InputError, short_repr
from catlearn.interop.discopy.encoding import (
    import_discopy,
)


def is_structure_of_free(box: Any) -> bool:
    from discopy import frobenius, rigid, traced

    return isinstance(box, frobenius.Spider | rigid.Cup | rigid.Cap | traced.Trace)


def list_boxes(diagram: Any) -> list[tuple[Any, int]]:
    """Return each box in turn, with the number of wires on its left."""
    monoidal = import_discopy("monoidal")
    _check_supported(diagram)
    placed: list[tuple[Any, int]] = []
    objects = list(diagram.dom.inside)
    for layer in diagram.inside:
        at, met = 0, []
        for item in layer:
            if isinstance(item, monoidal.Ty):
                at += len(item)
                continue
            _check_supported(item)
            _check_layout(objects[at : at + len(item.dom)] == list(item.dom.inside))
            parts = _list_parts(item)
            placed += [(box, at + offset) for box, offset in parts]
            objects[at : at + len(item.dom)] = item.cod.inside
            at += len(item.cod)
            met.append(item)
        _check_layout(bool(met) and met == layer.boxes)
    _check_layout(objects == list(diagram.cod.inside))
    return placed


def _list_parts(box: Any) -> list[tuple[Any, int]]:
    """Return a permutation as swaps, a rotated box with its wires bent, and any other alone."""
    if isinstance(box, vars(import_discopy("symmetric")).get("Permutation", ())):  # after 1.2
        return list_boxes(box.to_swaps())
    if not is_structure_of_free(box) and (turns := getattr(box, "z", 0)):
        return list_boxes(box.l.transpose() if turns > 0 else box.r.transpose(left=True))
    return [(box, 0)]


def _check_layout(agrees: bool) -> None:
    """Refuse a diagram whose layers were not read correctly.

    How DisCoPy lays out a diagram has changed before, and a lost box would go unnoticed.
    """
    if not agrees:
        raise InputError(
            "The boxes that catlearn finds in this diagram do not make it up. It is damaged, or "
            "of a DisCoPy that catlearn cannot read yet; try `pip install 'discopy==1.2.*'`."
        )


def _check_supported(box: Any) -> None:
    """Refuse what DisCoPy has and `Free` has not."""
    from discopy import balanced, braided, closed, monoidal, symmetric, traced

    is_beyond = isinstance(box, monoidal.Bubble | monoidal.Sum | closed.Eval)
    is_knot = isinstance(box, braided.Braid | balanced.Twist)
    if (is_beyond or is_knot) and not isinstance(box, symmetric.Swap | traced.Trace):
        raise InputError(
            f"The diagram holds a {type(box).__name__}, {short_repr(str(box))}. from_discopy takes "
            "boxes, swaps, copies, merges, spiders, cups, caps and traces; write it as an ordinary "
            "Box."
        )
