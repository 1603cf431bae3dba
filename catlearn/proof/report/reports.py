"""A verdict as plain text, as HTML and as LaTeX."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from catlearn.errors import counted
from catlearn.notation import printing

if TYPE_CHECKING:
    from catlearn.proof.report.verdict import Verdict

_MOST_LINES = 14  # of a section, past which the rest is folded
_MOST_BOXES = 60  # of a picture shown unasked
_COLOURS = {"proved": "#1a7f37", "refuted": "#cf222e", "unknown": "#9a6700"}
_MATHS = "font-family:'STIX Two Math','Cambria Math','Times New Roman',serif;font-size:1.12em"
_CELL = (
    "text-align:left;vertical-align:baseline;border:0;background:none;padding:.12em 1.2em .12em 0"
)
_TEX_TEXT = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "<": "$<$", ">": "$>$", "|": "$|$"},
}
_TEX_SIGNS = {
    **{"∂": r"\partial", "ε": r"\varepsilon", "δ": r"\delta", "σ": r"\sigma", "Σ": r"\Sigma"},
    **{"≠": r"\neq", "≤": r"\leq", "≥": r"\geq", "∈": r"\in", "↦": r"\mapsto", "→": r"\to"},
    **{"⊗": r"\otimes", "⊙": r"\odot", "×": r"\times", "·": r"\cdot", "−": "-", "√": r"\surd"},
    **{"ℝ": r"\mathbb{R}", "ℤ": r"\mathbb{Z}", "∞": r"\infty", "∇": r"\nabla", "…": r"\ldots"},
    **{"₁": "{}_1", "₂": "{}_2", "²": "{}^2", "ᵀ": r"{}^\top", "ₓ": "{}_x", "′": "{}'"},
}


def _sections(verdict: Verdict) -> list[tuple[str, Sequence[str]]]:
    """The headings and lines of a verdict, apart from its parts."""
    found = verdict.counterexample
    sections: list[tuple[str, Sequence[str]]] = [
        ("", [str(found)] if found is not None and not verdict.parts else ()),
        ("Tried" if verdict.status == "unknown" else "", () if verdict.parts else verdict.steps),
        ("Left to show zero", [verdict.residual] if verdict.residual and not verdict.parts else ()),
        ("Lemmas", verdict.lemmas),
        ("Provided that", verdict.conditions),
        ("Where", verdict.definitions),
    ]
    return [section for section in sections if section[1]]


def _reason(line: str) -> str:
    return getattr(line, "reason", "")


def _headline(verdict: Verdict) -> str:
    return ": ".join(filter(None, (verdict.status.capitalize(), verdict.claim)))


def text(verdict: Verdict) -> str:
    lines = [_headline(verdict), *([f"Method: {verdict.method}"] if verdict.method else [])]
    lines += _text_of_parts(verdict, "  ")
    for heading, section in _sections(verdict):
        lines += [heading] * bool(heading)
        shown = section[:_MOST_LINES] if heading else section
        indent = 0
        for line in shown:
            indent = min(indent, 12) if line.startswith("=") else line.find(" = ") + 1
            padded = " " * indent * line.startswith("=") + line
            lines.append(f"  {padded}    [{_reason(line)}]" if _reason(line) else f"  {padded}")
        if len(shown) < len(section):
            lines.append(f"  and {counted(len(section) - len(shown), 'more line')}")
    return "\n".join(lines)


def _text_of_parts(verdict: Verdict, indent: str) -> list[str]:
    lines = []
    width = max(map(len, verdict.parts), default=0)
    for name, part in verdict.parts.items():
        claim = "" if part.claim == name else part.claim
        used = [_reason(lemma).partition(",")[0] for lemma in part.lemmas]
        claim += f"    [{', '.join(used)}]" * bool(used)
        lines.append(f"{indent}{part.status:8} {name:{width}}  {claim}".rstrip())
        # A few parts are worth listing, and of many only those that went wrong.
        if part.parts and (not part or any(inner.parts for inner in part.parts.values())):
            lines += _text_of_parts(part, indent + "  ")
        elif not part:
            why = part.counterexample or part.residual or " ".join(part.steps)
            lines.append(f"{indent}{'':8} {why}")
    return lines


def html(verdict: Verdict, *, picture: bool = False) -> str:
    shown = _picture(verdict) if picture else ""
    inside = _html_headline(verdict, "") + shown + _html_body(verdict)
    return f'<div class="catlearn-verdict">{inside}</div>'


def _html_headline(verdict: Verdict, name: str) -> str:
    badge = (
        f'<b style="color:#fff;background:{_COLOURS[verdict.status]};border-radius:4px;'
        f'padding:.1em .5em">{verdict.status}</b>'
    )
    title = f"<b>{escape(name)}</b> " * bool(name) + escape(verdict.claim) * (verdict.claim != name)
    return f"{badge} {title}"


def _html_body(verdict: Verdict) -> str:
    blocks = [f'<div style="opacity:.7;margin:.4em 0">Method: {escape(verdict.method)}</div>']
    blocks = blocks if verdict.method else []
    for name, part in verdict.parts.items():
        blocks.append(
            f'<details style="margin:.35em 0 .35em 1em"{" open" * (not part)}><summary '
            f'style="display:list-item">{_html_headline(part, name)}</summary>'
            f"{_html_body(part)}</details>"
        )
    for heading, section in _sections(verdict):
        cut = _MOST_LINES if heading else len(section)
        blocks += [f'<div style="margin-top:.4em"><i>{heading}</i></div>'] * bool(heading)
        blocks.append(_html_table(section[:cut]))
        if section[cut:]:
            more = counted(len(section) - cut, "more line")
            blocks.append(
                f"<details><summary>{more}</summary>{_html_table(section[cut:])}</details>"
            )
    return "".join(blocks)


def _html_table(lines: Sequence[str]) -> str:
    rows = []
    for line in lines:
        reason = f'<td style="{_CELL};opacity:.7">{printing.subscripts(escape(_reason(line)))}</td>'
        if getattr(line, "latex", None) is None:
            cell = f'<td style="{_CELL}">{printing.subscripts(escape(line))}</td>'
        else:
            indent = ";padding-left:1.6em" * line.startswith("=")
            cell = f'<td style="{_CELL};{_MATHS}{indent}">{printing.html(line)}</td>'
        rows.append(f'<tr style="background:none">{cell}{reason}</tr>')
    style = (
        "margin:.3em 0 .3em 1em;border:0;border-collapse:collapse;font-size:1em;table-layout:auto"
    )
    return f'<table style="{style}">{"".join(rows)}</table>'


def _picture(verdict: Verdict) -> str:
    if verdict.sides is None or sum(side._wiring.size for side in verdict.sides) > _MOST_BOXES:
        return ""
    from catlearn.drawing.equation import Equation

    sign = {"proved": "=", "refuted": "≠", "unknown": "≟"}[verdict.status]
    image = Equation(*verdict.sides, symbol=sign)._repr_html_()
    return f'<div style="overflow-x:auto;margin:.5em 0">{image}</div>'


def latex(verdict: Verdict) -> str:
    blocks = [
        rf"\noindent\textbf{{{_tex_text(verdict.status.capitalize())}.}} {_tex_text(verdict.claim)}"
    ]
    blocks += [f"Method: {_tex_text(verdict.method)}."] * bool(verdict.method)
    if verdict.parts:
        items = (
            rf"\item \textbf{{{_tex_text(name)}}} ({part.status}). "
            + _tex_text(" ".join(map(str, filter(None, (part.claim, part.counterexample)))))
            for name, part in verdict.parts.items()
        )
        blocks.append("\n".join([r"\begin{itemize}", *items, r"\end{itemize}"]))
    for heading, section in _sections(verdict):
        if all(getattr(line, "latex", None) is None for line in section):
            sentences = (" ".join(filter(None, (line, _reason(line)))) for line in section)
            blocks.append(f"{heading}: " * bool(heading) + _tex_text(" ".join(sentences)))
        else:
            rows = " \\\\\n".join(map(_tex_row, section))
            blocks.append(f"{heading}\n\\begin{{align*}}\n{rows}\n\\end{{align*}}".lstrip())
    return "\n\n".join(blocks) + "\n"


def _tex_row(line: str) -> str:
    formula = getattr(line, "latex", None)
    if formula is None:
        row = rf"&\text{{{_tex_text(line)}}}"
    else:
        row = "&" + r"\qquad {}" * line.startswith("=") + "".join(map(_tex_sign, formula))
    # On a line of its own, a reason does not push a long formula off the page.
    return row + (
        rf" \\* &\qquad\qquad\text{{\footnotesize({_tex_text(_reason(line))})}}"
        if _reason(line)
        else ""
    )


def _tex_sign(sign: str) -> str:
    """A character of a formula, in what pdflatex can read."""
    if sign.isascii():
        return sign
    return f"{{{_TEX_SIGNS[sign]}}}" if sign in _TEX_SIGNS else rf"\mathtt{{U{ord(sign):04X}}}"


def _tex_text(words: str) -> str:
    return "".join(
        _TEX_TEXT.get(sign, sign) if sign.isascii() else f"${_tex_sign(sign)}$"
        for sign in " ".join(words.split())
    )
