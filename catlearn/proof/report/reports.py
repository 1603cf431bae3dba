"""Laying a verdict out as plain text, as HTML and as LaTeX.

Each format shows a headline, the method, the verdict's parts, and then its *sections*, such as its
steps and conditions. A line of a section is a `ProofStep` or a plain string. A line that starts
with "=" continues the equation above it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby
from typing import Any, Protocol

from catlearn.errors import pluralise
from catlearn.notation import printers, tex

_MOST_EQUATIONS = 12  # parts of a part, past which LaTeX gives each its line only
_MOST_LINES = 14  # of a section, past which the rest is folded
_MOST_BOXES = 60  # of a picture shown unasked
_LONGEST_CONDITIONS = 70  # characters, that a headline spells out
_WIDEST_LINE = 72  # characters that fit one line of a page
_DEEPEST_INDENT = 12  # columns, of a line that continues an equation
_COLOURS = {"proved": "#1a7f37", "refuted": "#cf222e", "unknown": "#9a6700"}
_MATHS = "font-family:'STIX Two Math','Cambria Math','Times New Roman',serif;font-size:1.12em"
_CELL = (
    "text-align:left;vertical-align:baseline;border:0;background:none;padding:.12em 1.2em .12em 0"
)


class Reported(Protocol):
    """Stands for `Verdict` in annotations, since the module of that class imports this one."""

    def __getattribute__(self, name: str, /) -> Any: ...


def _sections(verdict: Reported) -> list[tuple[str, Sequence[str]]]:
    """Return the heading and lines of each section that is not empty. A heading may be ""."""
    is_unknown = verdict.status == "unknown"
    sections: list[tuple[str, Sequence[str]]] = []
    if not verdict.parts:  # otherwise the parts show their own
        if verdict.counterexample is not None:
            sections.append(("", [str(verdict.counterexample)]))
        sections.append(("Tried" if is_unknown else "", verdict.steps))
        if verdict.residual:
            heading = "Left to show" if verdict.relation == "<=" else "Left to show zero"
            sections.append((heading, [verdict.residual]))
    sections += [
        ("Lemmas", verdict.lemmas),
        ("Provided that", verdict.conditions),
        ("Where", verdict.definitions),
        ("Try next" if is_unknown else "Note", verdict.advice),
    ]
    return [(heading, lines) for heading, lines in sections if lines]


def _reason(line: str) -> str:
    return getattr(line, "reason", "")


def _status_text(verdict: Reported) -> str:
    """Return the status, with "up to relabelling" if the proof moved parameters."""
    if not verdict.relabelled or verdict.parts:  # each part speaks for itself
        return verdict.status
    return f"proved {_relabelling_text(verdict)}"


def _relabelling_text(verdict: Reported) -> str:
    return f"up to relabelling ({verdict._moves})" if verdict._moves else "up to relabelling"


def _headline(verdict: Reported) -> str:
    return ": ".join(filter(None, (_capitalise(_status_text(verdict)), _claim_text(verdict))))


def _claim_text(verdict: Reported) -> str:
    """Return the claim, with the conditions of its proof."""
    return _with_conditions(verdict.claim, verdict)


def _with_conditions(claim: str, verdict: Reported) -> str:
    """Return `claim` followed by the verdict's conditions, or by their number if they are long."""
    # An assumed rule is in the claim already.
    listed = [
        each
        for each in verdict.conditions
        if not (each.startswith("the rule ") and "assuming" in claim)
    ]
    if not listed:
        return claim
    joined = " and ".join(listed) if len(listed) < 3 else ", ".join(listed)
    are_formulas = all(
        getattr(each, "latex", None) and not each.startswith("if ") for each in listed
    )
    if len(joined) > _LONGEST_CONDITIONS or any(each.endswith(".") for each in listed):
        clause = f"under {pluralise(len(listed), 'condition')}"
    elif not are_formulas:
        clause = f"provided that {joined}"
    elif ", for all " in claim or any("≈" in each for each in listed):
        clause = f"with {joined}"
    else:
        clause = f"for {joined}"
    return f"{claim}, {clause}" if claim else clause


def _capitalise(words: str) -> str:
    return words[0].upper() + words[1:]


def _claim_of_part(whole: Reported, name: str) -> str:
    """Return the claim of a part with its conditions, leaving out a claim that its name repeats."""
    claim = whole.parts[name].claim
    is_said = claim == name or claim.endswith(f", {name}")
    return _with_conditions("" if is_said else claim, whole.parts[name])


def format_text(verdict: Reported) -> str:
    """Return the verdict as plain text."""
    lines = [_headline(verdict)]
    if verdict.method:
        lines.append(f"Method: {verdict.method}")
    lines += _text_of_parts(verdict, "  ")
    for heading, section in _sections(verdict):
        if not heading:
            lines += _text_lines(section)
            continue
        lines += [heading, *_text_lines(section[:_MOST_LINES])]
        if len(section) > _MOST_LINES:
            lines.append(f"  and {pluralise(len(section) - _MOST_LINES, 'more line')}")
    return "\n".join(lines)


def _text_lines(section: Sequence[str]) -> Iterator[str]:
    """Yield each line with its reason. A line that continues an equation goes under its =."""
    column = 0
    for line in section:
        if line.startswith("="):
            text = " " * min(column, _DEEPEST_INDENT) + line
        else:
            text, column = line, line.find(" = ") + 1
        yield f"  {text}    [{_reason(line)}]" if _reason(line) else f"  {text}"


def _text_of_parts(verdict: Reported, indent: str) -> list[str]:
    """Return a line for each part, followed by its own parts or by why it is not proved."""
    lines = []
    width = max(map(len, verdict.parts), default=0)
    for name, part in verdict.parts.items():
        claim = _claim_of_part(verdict, name)
        used = [_reason(lemma).partition(",")[0] for lemma in part.lemmas]
        if part.relabelled:
            used.append(_relabelling_text(part))
        if used:
            claim += f"    [{', '.join(used)}]"
        lines.append(f"{indent}{part.status:8} {name:{width}}  {claim}".rstrip())
        # A proved part lists its own parts only if they are groups of claims themselves.
        if part.parts and (not part or any(inner.parts for inner in part.parts.values())):
            lines += _text_of_parts(part, indent + "  ")
        elif not part:
            why = part.counterexample or part.residual or " ".join(part.steps)
            lines.append(f"{indent}{'':8} {why}")
    return lines


def format_html(verdict: Reported) -> str:
    """Return the verdict as HTML, with the sides drawn if they are small."""
    shown = _picture(verdict)
    inside = _html_headline(verdict, "", _claim_text(verdict)) + shown + _html_body(verdict)
    return f'<div class="catlearn-verdict" style="overflow-wrap:break-word">{inside}</div>'


def _html_headline(verdict: Reported, name: str, claim: str) -> str:
    """Return a coloured badge for the status, then any `name` in bold, then `claim`."""
    badge = (
        f'<b style="color:#fff;background:{_COLOURS[verdict.status]};border-radius:4px;'
        f'padding:.1em .5em">{escape(_status_text(verdict))}</b>'
    )
    title = f"<b>{escape(name)}</b> " if name else ""
    return f"{badge} {title}{escape(claim)}"


def _html_body(verdict: Reported) -> str:
    """Return the method, the parts and the sections. Proved parts and long sections are folded."""
    blocks = []
    if verdict.method:
        method = escape(verdict.method)
        blocks.append(f'<div style="opacity:.7;margin:.4em 0">Method: {method}</div>')
    for name, part in verdict.parts.items():
        headline = _html_headline(part, name, _claim_of_part(verdict, name))
        blocks.append(
            f'<details style="margin:.35em 0 .35em 1em"{"" if part else " open"}><summary '
            f'style="display:list-item">{headline}</summary>'
            f"{_html_body(part)}</details>"
        )
    for heading, section in _sections(verdict):
        cut = _MOST_LINES if heading else len(section)
        if heading:
            blocks.append(f'<div style="margin-top:.4em"><i>{heading}</i></div>')
        blocks.append(_html_table(section[:cut]))
        if section[cut:]:
            more = pluralise(len(section) - cut, "more line")
            blocks.append(
                f"<details><summary>{more}</summary>{_html_table(section[cut:])}</details>"
            )
    return "".join(blocks)


def _html_table(lines: Sequence[str]) -> str:
    """Return a table with a row for each line and its reason."""
    rows = []
    for line in lines:
        reason = (
            f'<td style="{_CELL};opacity:.7">{printers.mark_subscripts(escape(_reason(line)))}</td>'
        )
        if getattr(line, "latex", None) is None:
            cell = f'<td style="{_CELL}">{printers.mark_subscripts(escape(line))}</td>'
        else:
            indent = ";padding-left:1.6em" if line.startswith("=") else ""
            formula = getattr(line, "html", None) or printers.to_html(line)
            cell = f'<td style="{_CELL};{_MATHS}{indent}">{formula}</td>'
        rows.append(f'<tr style="background:none">{cell}{reason}</tr>')
    style = (
        "margin:.3em 0 .3em 1em;border:0;border-collapse:collapse;font-size:1em;table-layout:auto"
    )
    return f'<div style="overflow-x:auto"><table style="{style}">{"".join(rows)}</table></div>'


def sign_of(verdict: Reported) -> str:
    """Return the sign that stands between the sides in a picture, such as =, ≅, ≠ or ≟."""
    if verdict.relation == "<=":
        return {"proved": "≤", "refuted": "≰", "unknown": "≤?"}[verdict.status]
    if verdict.relabelled:
        return "≅"
    return {"proved": "=", "refuted": "≠", "unknown": "≟"}[verdict.status]


def _picture(verdict: Reported) -> str:
    """Return HTML that draws the derivation or the two sides, or "" if they are large."""
    if verdict.sides is None or sum(side._wiring.size for side in verdict.sides) > _MOST_BOXES:
        return ""
    from catlearn.drawing.equation import Equation

    is_chain = verdict.derivation is not None and verdict.derivation.steps
    shown = verdict.derivation if is_chain else Equation(*verdict.sides, symbol=sign_of(verdict))
    image = shown._repr_html_()
    return f'<div style="overflow-x:auto;margin:.5em 0">{image}</div>'


def format_latex(verdict: Reported) -> str:
    """Return the verdict as LaTeX."""
    status = tex.text(_capitalise(_status_text(verdict)))
    claim = _claim_text(verdict)
    if (typeset := getattr(verdict.claim, "latex", None)) is None:
        claim = _tex_prose(claim)
    else:
        claim = typeset + _tex_prose("." + claim.removeprefix(verdict.claim))[1:]
    return rf"\noindent\textbf{{{status}.}} {claim}" + f"\n\n{_tex_body(verdict)}\n"


def _tex_part(whole: Reported, name: str, in_full: bool) -> str:
    """Return the list item for a part: its title, and with `in_full` its body too."""
    part, claim = whole.parts[name], tex.text(_claim_of_part(whole, name))
    title = rf"\item \textbf{{{tex.text(name)}}} ({tex.text(_status_text(part))}). {claim}".rstrip()
    return f"{title}\n\n{_tex_body(part)}" if in_full else title


def _tex_body(verdict: Reported) -> str:
    """Return the method, the parts and the sections. Sections with formulas are aligned."""
    blocks = [rf"\noindent Method: {tex.text(verdict.method)}."] if verdict.method else []
    if verdict.parts:
        # Of cases that differ in their dimensions only, the equations of a failed one are enough.
        are_cases = len({part.claim.partition(",")[0] for part in verdict.parts.values()}) == 1
        is_short = len(verdict.parts) <= (2 if are_cases else _MOST_EQUATIONS)
        items = (
            _tex_part(verdict, name, is_short or not part) for name, part in verdict.parts.items()
        )
        blocks.append("\n".join([r"\begin{itemize}", *items, r"\end{itemize}"]))
    for heading, section in _sections(verdict):
        title = rf"\noindent {heading}" if heading else ""
        for are_formulas, run in groupby(
            section, key=lambda line: bool(getattr(line, "latex", ""))
        ):
            if are_formulas:
                blocks.append(f"{title}\n{_tex_formulas(list(run))}".lstrip())
            else:
                start = f"{title}: " if title else r"\noindent "
                blocks.append(start + _tex_sentences(list(run)))
            title = ""
    return "\n\n".join(blocks)


def _tex_sentences(lines: Sequence[str]) -> str:
    """Return lines that are not formulas as one paragraph, or one each if they have reasons."""
    if not any(map(_reason, lines)):
        return _tex_prose(" ".join(lines))
    notes = (rf"\quad{{\footnotesize({_tex_prose(_reason(line))})}}" for line in lines)
    pairs = zip(lines, notes, strict=True)
    rows = (_tex_prose(line) + (note if _reason(line) else "") for line, note in pairs)
    return "\n\n\\noindent ".join(rows)


def _tex_formulas(lines: Sequence[Any]) -> str:
    """Return lines as an `align*` block. Reasons go beside them if that fits, and else below."""
    width = max(map(len, lines)) + 0.8 * max(len(_reason(line)) for line in lines)
    rows = []
    for line in lines:
        row = (r"&\qquad {}" if line.startswith("=") else "&") + tex.formula(line.latex)
        note = rf"{{\footnotesize({_tex_prose(_reason(line))})}}"
        if _reason(line) and width <= _WIDEST_LINE:
            row += rf" &&\text{note}"
        elif _reason(line):
            box = r"\text" if len(_reason(line)) < _WIDEST_LINE else r"\parbox[t]{0.7\linewidth}"
            row += rf" \\* &\qquad\qquad{box}{note}"
        rows.append(row)
    return "\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}"


def _tex_prose(words: str) -> str:
    """Return words as LaTeX, with the x of e_x as a subscript."""
    return re.sub(r"(?<=[\w\]])\\_([a-zA-Z\d]+)", r"\\textsubscript{\1}", tex.text(words))
