"""What the prover returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, final

from catlearn._pickles import picklable
from catlearn._system import StrPath, write_atomically
from catlearn.errors import InputError, brief
from catlearn.proof.report import reports

if TYPE_CHECKING:
    from catlearn.morphism.base import Morphism

Status = Literal["proved", "refuted", "unknown"]


@picklable
@final
class ProofStep(str):
    """A line of text with its `reason`. If it is a formula, `latex` typesets it."""

    reason: str
    latex: str | None

    def __new__(cls, text: str, reason: str = "", latex: str | None = None) -> ProofStep:
        step = super().__new__(cls, text)
        step.reason, step.latex = reason, latex
        return step


@picklable
@final
@dataclass(frozen=True, eq=False, repr=False)
class Counterexample:
    """Where two sides differ. The values are in the form that the method named `map` takes.

    `lhs` and `rhs` are the two values at `position`: an output wire, then an index within it.
    `rhs_params` are `params` as the right side takes them.
    """

    description: str
    map: str = ""
    params: tuple[Any, ...] = ()
    inputs: Any = ()
    targets: Any = ()
    constants: Mapping[Any, Any] = field(default_factory=dict)
    functions: Mapping[str, Any] = field(default_factory=dict)
    position: tuple[int, ...] = ()
    lhs: Any = None
    rhs: Any = None
    rhs_params: tuple[Any, ...] = ()

    def __repr__(self) -> str:
        return self.description


@picklable
@final
@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """Proved, refuted or unknown, with the evidence. It is true only when proved.

    A proof uses its `lemmas` and holds under its `conditions`. `definitions` explain its names.
    Of an unknown claim, `steps` say what was tried and `residual` what is left.
    """

    status: Status
    claim: str = ""
    method: str = ""
    steps: tuple[ProofStep, ...] = ()
    conditions: tuple[ProofStep, ...] = ()
    counterexample: Counterexample | None = None
    residual: str = ""
    parts: Mapping[str, Verdict] = field(default_factory=dict)
    sides: tuple[Morphism, Morphism] | None = None
    definitions: tuple[ProofStep, ...] = ()
    lemmas: tuple[ProofStep, ...] = ()
    # Runs of parameter coordinates, in the left side's order, as their places on the right.
    _places: tuple[range, ...] | None = None

    @classmethod
    def of_parts(cls, claim: str, parts: Mapping[str, Verdict]) -> Verdict:
        """One verdict on several claims: refuted if any is, and proved if all are."""
        for status in ("refuted", "unknown"):
            for name, part in parts.items():
                if part.status == status:
                    return cls(
                        part.status,
                        claim,
                        steps=(ProofStep(f"{name}: {status}"),),
                        counterexample=part.counterexample,
                        residual=part.residual,
                        parts=dict(parts),
                    )
        steps = tuple(ProofStep(part.claim or name, part.method) for name, part in parts.items())
        conditions = dict.fromkeys(c for part in parts.values() for c in part.conditions)
        lemmas = tuple(dict.fromkeys(lemma for part in parts.values() for lemma in part.lemmas))
        return cls("proved", claim, "", steps, tuple(conditions), parts=dict(parts), lemmas=lemmas)

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __getitem__(self, name: str) -> Verdict:
        if name not in self.parts:
            raise _NoSuchPartError(f"There is no part {brief(name)} among {list(self.parts)}.")
        return self.parts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.parts)

    @property
    def permutation(self) -> tuple[int, ...] | None:
        """For each parameter coordinate of the left side, its place on the right."""
        return None if self._places is None else tuple(k for run in self._places for k in run)

    def to_latex(self) -> str:
        """The verdict for a paper. It needs amsmath and amssymb."""
        return reports.latex(self)

    def to_html(self) -> str:
        """The verdict as a fragment of HTML that needs no script, font or network."""
        return reports.html(self)

    def to_lean(self, path: StrPath | None = None) -> str:
        """A Lean 4 file that checks the proved equations again. It is saved at `path`, if any."""
        from catlearn.proof.lean import Claim, lean_file

        if not self:
            raise InputError(f"Only a proved verdict goes to Lean, and this one is {self.status}.")
        leaves, pending = [], [self]
        while pending:
            verdict = pending.pop()
            pending += reversed(list(verdict.parts.values()))
            leaves += [verdict] * (verdict.sides is not None)
        # Lean works in coordinates, so parts on abstract wires are left out if there are others.
        leaves = [leaf for leaf in leaves if leaf._is_concrete()] or leaves
        claims = []
        for leaf in leaves:
            assert leaf.sides is not None
            places = leaf.permutation or ()
            order = tuple(sorted(range(len(places)), key=places.__getitem__))
            claims.append(
                Claim(leaf.claim, *leaf.sides, None if order == tuple(sorted(order)) else order)
            )
        if not claims:
            raise InputError("This verdict has no equation between morphisms to give to Lean.")
        source = lean_file(claims)
        if path is not None:
            write_atomically(path, source)
        return source

    def _is_concrete(self) -> bool:
        wirings = (side._wiring.flat for side in self.sides or ())
        return all(wire.kind != "abstract" for wiring in wirings for wire in wiring.types)

    def __repr__(self) -> str:
        return reports.text(self)

    def _repr_html_(self) -> str:
        return reports.html(self, picture=True)


class _NoSuchPartError(InputError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])
