"""Users' names in TeX, where nothing in them can act as a command."""

from __future__ import annotations

import re

_TEX_ESCAPES = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    "\\": r"\backslash{}",
    "^": r"\wedge{}",
    "~": r"\sim{}",
    " ": r"\ ",
    "\n": r"\ ",
    "<": "{<}",
    ">": "{>}",
    "-": r"\text{-}",
}


def latex_name(name: str) -> str:
    r"""A user's name in LaTeX mathematics. Nothing in it can act as a command.

    >>> print(latex_name("W_1[0,2]"), latex_name("alpha"), latex_name("50% & x"))
    W_{1,0,2} \alpha \mathrm{50\%\ \&\ x}
    """
    if match := re.fullmatch(r"U\[(.+)\]", name):
        return f"U_{{{latex_name(match[1])}}}"
    match = re.fullmatch(r"([^\W\d_]+)('*)(?:_?(\d+)|_([^\W_]{1,3}))?(?:\[([\d,]+)\])?", name)
    if match is None:
        return r"\mathrm{" + "".join(_TEX_ESCAPES.get(sign, sign) for sign in name) + "}"
    stem, primes, *indices = match.groups()
    if stem in _GREEK:
        stem = _GREEK[stem]
    elif len(stem) > 1:
        stem = rf"\mathrm{{{stem}}}"
    subscript = ",".join(filter(None, indices))
    return stem + primes + (f"_{{{subscript}}}" if subscript else "")


_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_GREEK = {
    spelling: "\\" + name.replace("epsilon", "varepsilon")
    for name, letter in zip(_GREEK_NAMES.split(), "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", strict=True)
    for spelling in (name, letter)
}
