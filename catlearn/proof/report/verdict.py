"""What the prover returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, final

from catlearn._pickles import picklable
from catlearn._system import StrPath, write_atomically
from catlearn.categories.morphism import Morphism
from catlearn.errors import MissingKeyError, short_repr
from catlearn.proof.kernel.certificate import check
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.rejection import RejectedError
from catlearn.proof.kernel.rewrites import ByRules, grounds_of
from catlearn.proof.report import reports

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
    `rhs_params` are `params` as the right side takes them. `sizes` has a value for each dim.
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
    sizes: Mapping[str, int] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.description


@picklable
@final
@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """Proved, refuted or unknown, with the evidence. It is true only when proved.

    A proof uses its `lemmas` and holds under its `conditions`. `definitions` explain its names.
    Its `certificate` is plain data for the kernel to `check`. Of an unknown claim, `steps` say
    what was tried, `residual` what is left, and `advice` what to try next.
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
    certificate: Any = None
    _statement: Statement | ByRules | None = None  # what the kernel was asked
    _moves: str = ""  # the wires that a proof relabelled
    _is_theorem: bool = False  # whether it is the whole of Theorem III.2
    derivation: Any = None  # the chain that a proof by rules found
    advice: tuple[ProofStep, ...] = ()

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
                        advice=part.advice,
                    )
        steps = tuple(ProofStep(part.claim or name, part.method) for name, part in parts.items())
        conditions = dict.fromkeys(c for part in parts.values() for c in part.conditions)
        lemmas = tuple(dict.fromkeys(lemma for part in parts.values() for lemma in part.lemmas))
        whole = cls("proved", claim, "", steps, tuple(conditions), parts=dict(parts), lemmas=lemmas)
        return replace(whole, certificate={name: part.certificate for name, part in parts.items()})

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __getitem__(self, name: str) -> Verdict:
        if name not in self.parts:
            raise MissingKeyError(f"There is no part {short_repr(name)} among {list(self.parts)}.")
        return self.parts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.parts)

    @property
    def permutation(self) -> tuple[int, ...] | None:
        """For each parameter coordinate of the left side, its place on the right, if fixed."""
        return None if self._places is None else tuple(k for run in self._places for k in run)

    @property
    def relabelled(self) -> bool:
        """Whether the proof moved any parameter coordinate."""
        starts = [run.start for run in self._places or () if run]
        is_moved = starts != sorted(starts) or any(part.relabelled for part in self.parts.values())
        return bool(self) and (is_moved or bool(self._moves))

    def check(self, certificate: Any = None) -> bool:
        """Whether the kernel alone accepts a certificate, by default its own, for this claim."""
        certificate = self.certificate if certificate is None else certificate
        if not self or not isinstance(certificate, dict):
            return False
        if self._statement is None:
            is_matched = bool(self.parts) and certificate.keys() == self.parts.keys()
            return is_matched and all(
                self[name].check(part or {}) for name, part in certificate.items()
            )
        try:
            if isinstance(self._statement, ByRules):
                # It may not assume more than this verdict lists.
                found, own = (
                    grounds_of(self._statement, c) for c in (certificate, self.certificate)
                )
                return set(found.assumed) <= set(own.assumed)
            check(self._statement, certificate)
        except RejectedError:
            return False
        return True

    def to_latex(self) -> str:
        """The verdict for a paper. It needs amsmath and amssymb."""
        return reports.latex(self)

    def to_html(self) -> str:
        """The verdict as a fragment of HTML that needs no script, font or network."""
        return reports.html(self)

    def to_lean(self, path: StrPath | None = None) -> str:
        """A Lean 4 file that checks the proved equations again. It is saved at `path`, if any."""
        from catlearn.proof.lean.export import of_verdict

        source = of_verdict(self)
        if path is not None:
            write_atomically(path, source)
        return source

    def __repr__(self) -> str:
        return reports.text(self)

    def _repr_html_(self) -> str:
        return reports.html(self, picture=True)
