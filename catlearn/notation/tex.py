r"""Users' text in TeX, where it stays text: nothing in it can act as a command.

>>> print(text("50% & σ"), *map(latex_name, ["W_1[0,2]", "alpha", "50% & x"]))
50\% \& \ensuremath{\sigma} W_{1,0,2} \alpha \mathrm{50\%\ \&\ x}
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable


def _read_table(table: str) -> dict[str, str]:
    """Read a table in which each word is one character followed by its replacement."""
    return {entry[0]: entry[1:] for entry in table.split()}


_RESERVED = _read_table(r"%\% &\& #\# $\$ _\_ {\{ }\}")
_IN_MATHEMATICS = _RESERVED | _read_table(r"\\backslash{} ^\wedge{} ~\sim{} <{<} >{>} -\text{-}")
_IN_MATHEMATICS |= dict.fromkeys(" \n", r"\ ")
_IN_TEXT = _RESERVED | _read_table(
    r"""\\textbackslash{} ^\textasciicircum{} ~\textasciitilde{} <\textless{} >\textgreater{}
    |\textbar{} …\ldots{} –-- —--- ‘` ’' “`` ”'' ß\ss{} æ\ae{} Æ\AE{} œ\oe{} Œ\OE{} ø\o{} Ø\O{}
    ł\l{} Ł\L{} ı\i{} §\S{} ¶\P{} ©\copyright{} £\pounds{} €\texteuro{}
    ΑA ΒB ΕE ΖZ ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΧX οo"""
)
# Against ligatures and curled quotes, and against TikZ's own reading of brackets and braces.
_VERBATIM = _read_table(
    r"""-{-} `\`{} "{\ttfamily\char34} '\textquotesingle{} [{[} ]{]} {\textbraceleft{}
    }\textbraceright{} _\textunderscore{}"""
)
_SIGNS = _read_table(
    r"""α\alpha β\beta γ\gamma δ\delta ε\varepsilon ϵ\epsilon ζ\zeta η\eta θ\theta ϑ\vartheta ι\iota
    κ\kappa λ\lambda μ\mu µ\mu ν\nu ξ\xi π\pi ϖ\varpi ρ\rho ϱ\varrho σ\sigma ς\varsigma τ\tau
    υ\upsilon φ\varphi ϕ\phi χ\chi ψ\psi ω\omega Γ\Gamma Δ\Delta Θ\Theta Λ\Lambda Ξ\Xi Π\Pi Σ\Sigma
    Υ\Upsilon Φ\Phi Ψ\Psi Ω\Omega ×\times ÷\div −- ±\pm ∓\mp ·\cdot ⋅\cdot ∘\circ •\bullet ∗\ast
    ⋆\star ⊕\oplus ⊖\ominus ⊗\otimes ⊘\oslash ⊙\odot ∧\wedge ∨\vee ¬\neg ∩\cap ∪\cup ≤\leq ≥\geq
    ≠\neq ≈\approx ≡\equiv ≅\cong ≃\simeq ∼\sim ∝\propto ≪\ll ≫\gg ∈\in ∉\notin ⊂\subset ⊃\supset
    ⊆\subseteq ⊇\supseteq →\to ←\leftarrow ↔\leftrightarrow ↑\uparrow ↓\downarrow ↦\mapsto
    ⇒\Rightarrow ⇐\Leftarrow ⇔\Leftrightarrow ⇌\rightleftharpoons ∂\partial ∇\nabla ∞\infty √\surd
    ∑\sum ∏\prod ∫\int ∀\forall ∃\exists ∅\emptyset ⊤\top ⊥\bot ⊢\vdash ⊣\dashv ⟨\langle ⟩\rangle
    ‖\| ∥\| ′{}' ″{}'' †\dagger ℓ\ell ℏ\hbar °{}^\circ ⋯\cdots ⌊\lfloor ⌋\rfloor ⌈\lceil ⌉\rceil
    ≟\stackrel{?}{=} △\triangle ◇\diamond ★\star"""
)
_ACCENTS = _read_table(
    "\u0300` \u0301' \u0302^ \u0303~ \u0304= \u0306u \u0307. \u0308\" \u030ar \u030bH \u030cv "
    "\u0323d \u0327c"
)
_MATH_ACCENTS = _read_table("\u0302hat \u0303tilde \u0304bar \u0307dot \u20d7vec")
_FACES = {"DOUBLE-STRUCK": "mathbb", "SCRIPT": "mathcal", "BOLD": "mathbf"}
# In a name, each of these letters may also be spelled out.
_GREEK = {letter: _SIGNS[letter] for letter in "αβγδεζηθικλμνξπρστυχψωΓΔΘΛΞΠΣΦΨΩ"} | {"φ": r"\phi"}
_SPELLED_OUT = {command[1:].removeprefix("var"): letter for letter, command in _GREEK.items()}
_GREEK |= {name: _GREEK[letter] for name, letter in _SPELLED_OUT.items()}
_OWN_SYMBOLS = {"𝟏": r"\mathbf{1}", "𝐈": r"\mathbf{I}", "∞": r"\infty", "…": r"\dots"}
# A stem, any hat, primes, a subscript in either form, more primes, and the place of an entry.
_NAME = re.compile(
    r"([^\W\d_]+)(\u0302?)('*)(?:(\d+)|_([^\W_]+(?:,[^\W_]+)*))?('*)(?:\[([\d,]+)\])?"
)
# What amsmath and amssymb define, made from what LaTeX has anyway. Loading them takes precedence.
# None has arguments, since beamer lets no # into a frame.
_STAND_INS = {
    "mathbb": r"{\mathbf}",
    "mathfrak": r"{\mathbf}",
    "mathbfit": r"{\mathbf}",
    "mathscr": r"{\mathcal}",
    "boldsymbol": r"{\mathbf}",
    "text": r"{\mbox}",
    "operatorname": r"{\mathrm}",
    "dfrac": r"{\displaystyle\frac}",
    "tfrac": r"{\textstyle\frac}",
    "overset": r"{\stackrel}",
    "intercal": r"{\top}",
    "dddot": r"{\ddot}",
}
_OF_TWO = {"binom": r"{{{0}\choose {1}}}", "underset": r"\mathop{{{1}}}\limits_{{{0}}}"}
_PLAIN = {"frac", "sqrt", "hat", "bar", "mathrm", "mathbf", "mathcal", "left", "right"}


def text(words: str) -> str:
    """Escape running text, for pdflatex with no package."""
    return "".join(map(_escape_letter, _split_letters(" ".join(words.split()))))


def verbatim(line: str) -> str:
    """Escape a line so that it is set exactly as typed, with every space, dash and quote."""
    written = "".join(_VERBATIM.get(each) or _escape_letter(each) for each in _split_letters(line))
    return re.sub(r"^ |(?<= ) ", r"\\ ", written)


def latex_name(name: str) -> str:
    """Return the name of a variable or a function, in mathematics."""
    if name in _OWN_SYMBOLS:
        return _OWN_SYMBOLS[name]
    if match := re.fullmatch(r"([Ur])\[(.+)\]", name):
        return f"{match[1]}_{{{latex_name(match[2])}}}"
    if match := re.fullmatch(r"R\[(.+)\]", name):
        return f"R[{latex_name(match[1])}]"
    if match := re.fullmatch(r"∇(.+)", name):
        return rf"\nabla {latex_name(match[1])}"
    if match := re.fullmatch(r"∂(\d+)(.+)", name):
        return rf"\partial_{{{match[1]}}} {latex_name(match[2])}"
    if match := re.fullmatch(r"(.+)⁻¹", name):
        inner = latex_name(match[1])
        return f"{{{inner}}}^{{-1}}" if "'" in inner or "^" in inner else f"{inner}^{{-1}}"
    match = _NAME.fullmatch(name)
    if match is None or not all(map(_is_typeset, name)):
        return latex_subscript(name)
    stem, hat, primes, digits, index, late_primes, entry = match.groups()
    stem = _GREEK.get(stem) or (_word(stem) if len(stem) > 1 else _mathematical(stem))
    lowered = ",".join(filter(None, (digits, index and _word(index), entry)))
    accented = rf"\hat{{{stem}}}" if hat else stem
    return accented + primes + late_primes + (f"_{{{lowered}}}" if lowered else "")


def _is_typeset(letter: str) -> bool:
    return letter.isascii() or letter in _SIGNS or letter == "\u0302"


def _mathematical(letter: str) -> str:
    if letter.isascii():
        return letter
    return f"{{{_SIGNS[letter]}}}" if letter in _SIGNS else rf"\mbox{{{_escape_letter(letter)}}}"


def _word(word: str) -> str:
    """Return letters and digits in mathematics. A word of several letters is upright."""
    letters = "".join(map(_mathematical, word))
    return rf"\mathrm{{{letters}}}" if re.search(r"[^\W\d_]{2}", word) else letters


def latex_subscript(words: str) -> str:
    """Return any text in mathematics, with no subscripts of its own, so that it can be one."""
    if words.isalnum():
        return _word(words)
    letters = (_IN_MATHEMATICS.get(each) or _mathematical(each) for each in words)
    return r"\mathrm{" + "".join(letters) + "}"


def greek_letter(name: str) -> str:
    """Return a name such as "epsilon" or "beta_1" with its Greek letter, and any other as it is."""
    stem, gap, rest = name.partition("_")
    return _SPELLED_OUT.get(stem, stem) + gap + rest


def sign(letter: str) -> str | None:
    """Return the command for a Greek letter or a mathematical sign, or None if there is none."""
    return _SIGNS.get(letter)


def formula(source: str) -> str:
    r"""TeX mathematics with its signs beyond ASCII spelled as commands, as pdflatex needs.

    >>> print(formula(r"\frac{∂e}{2} ≠ é"))
    \frac{{\partial}e}{2} {\neq} {\mbox{\'{e}}}
    """

    def spelled(match: re.Match[str]) -> str:
        return "{" + _SIGNS.get(match[0], rf"\mbox{{{_escape_letter(match[0])}}}") + "}"

    for command, plain in _OF_TWO.items():
        while found := re.search(rf"\\{command}(?![A-Za-z])", source):
            first, rest = _split_argument(source[found.end() :])
            second, rest = _split_argument(rest)
            source = source[: found.start()] + plain.format(first, second) + rest
    return re.sub(r"[^\x00-\x7f]", spelled, source)


def _split_argument(source: str) -> tuple[str, str]:
    """Split TeX source into its first group or token, and what follows it."""
    depth = 0
    for token in re.finditer(r"\\[A-Za-z]+|\\?\S", source):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if not depth:
            return source[: token.end()], source[token.end() :]
    return source, ""


def definitions(
    lines: Iterable[str], drawn: Callable[[str], str | None] = lambda _: None
) -> list[str]:
    r"""Return a ``\providecommand`` for each command in `lines` that a bare document may lack.

    ``drawn(name)`` may supply the definition of a command that has no stand-in here.
    """
    formulas = (formula for line in lines for formula in re.findall(r"\$.+?\$|\\mathbb", line))
    used = {name for formula in formulas for name in re.findall(r"\\([A-Za-z]+)", formula)}
    known = _PLAIN | {command[1:] for command in _SIGNS.values()}
    return [
        rf"\providecommand{{\{name}}}"
        + (_STAND_INS.get(name) or drawn(name) or rf"{{\mathrm{{{name}}}}}")
        for name in sorted(used - known)
        if not name.startswith("text") or name == "text"
    ]


def _split_letters(line: str) -> list[str]:
    """Split a line into letters, each with the combining accents on it."""
    return re.findall(".[\u0300-\u036f\u20d7]*", line)


def _escape_letter(letter: str) -> str:
    """Return the TeX for one letter and its accents, in running text."""
    if letter in _IN_TEXT:
        return _IN_TEXT[letter]
    if letter.isascii():
        return letter
    if letter in _SIGNS:
        return rf"\ensuremath{{{_SIGNS[letter]}}}"
    base, *accents = list(unicodedata.normalize("NFD", letter))
    if accents and base.isascii() and all(accent in _ACCENTS for accent in accents):
        written = _escape_letter(base)
        for accent in accents:
            written = rf"\{_ACCENTS[accent]}{{{written}}}"
        return written
    if len(accents) == 1 and accents[0] in _MATH_ACCENTS:
        return rf"\ensuremath{{\{_MATH_ACCENTS[accents[0]]}{{{_escape_letter(base)}}}}}"
    return "".join(map(_escape_letter, letter)) if len(letter) > 1 else _escape_variant(letter)


def _escape_variant(letter: str) -> str:
    """Return the TeX for a superscript, a subscript or a letter in another face.

    Any other letter is left to the font, or under pdflatex is shown as its Unicode number.
    """
    plain = unicodedata.normalize("NFKC", letter)
    if plain == letter:
        # XeLaTeX and LuaLaTeX, which define \Umathcode, take any letter that their font has.
        return rf"\mbox{{\ifdefined\Umathcode {letter}\else\tiny[U+{ord(letter):04X}]\fi}}"
    written, name = "".join(map(_escape_letter, plain)), unicodedata.name(letter, "")
    for tag, command in ("<super>", "textsuperscript"), ("<sub>", "textsubscript"):
        if unicodedata.decomposition(letter).startswith(tag):
            return rf"\{command}{{{written}}}"
    face = next((command for word, command in _FACES.items() if word in name), None)
    return rf"\ensuremath{{\{face}{{{written}}}}}" if face else written
