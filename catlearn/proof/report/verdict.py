"""What the prover returns: a `Verdict`, with its `ProofStep` lines and any `Counterexample`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, final

from catlearn._pickles import keep_former_names, picklable
from catlearn._system import StrPath, write_atomically
from catlearn.categories.morphism import Morphism
from catlearn.drawing.formats.html import as_fragment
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
    """One line of a verdict: a string that also carries its reason and its LaTeX.

    >>> step = ProofStep("x > 0", "a logarithm needs it", "x > 0")
    >>> step == "x > 0", step.reason
    (True, 'a logarithm needs it')

    Args:
        text: The line, which is the value of the string.
        reason: Why the line holds or is needed, or "". It is kept as the attribute `reason`.
        latex: The line in LaTeX if it is a formula, or None. It is kept as the attribute `latex`.
    """

    reason: str
    latex: str | None
    html: str | None = None  # the line in HTML, if it was made from a formula

    def __new__(cls, text: str, reason: str = "", latex: str | None = None) -> ProofStep:
        step = super().__new__(cls, text)
        step.reason, step.latex = reason, latex
        return step


@picklable
@final
@dataclass(frozen=True, eq=False, repr=False)
class Counterexample:
    """A point at which the two sides of a claim differ.

    The values are in the form that the morphisms' method named `map` takes, so they can be passed
    back to it. Fields that do not apply to a refutation are left empty.

    >>> from catlearn import Para, R, prove
    >>> example = prove(Para.copy(R()) >> Para.sum(R()), Para.id(R())).counterexample
    >>> example.map, example.inputs, example.lhs, example.rhs
    ('implement', 2, 4, 2)

    Attributes:
        description: The counterexample in words, which is also how it prints.
        map: The method whose results differ, such as "implement", "update" or "request". It is
            "params" if the parameter spaces themselves differ.
        params: The left side's parameters.
        inputs: The inputs: one value, or a tuple if there are several wires.
        targets: The targets of a learner or the changes of a lens, in the same form.
        constants: A value for each symbolic constant.
        functions: By name, what was chosen for each arbitrary box: a sympy `Lambda`, or in a model
            of rules, a weight or a table.
        position: Where the results differ: an output wire, then an index within it.
        lhs, rhs: The two sides' values at `position`.
        rhs_params: The same parameters as `params`, as the right side takes them.
        sizes: A value for each dim, by name.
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
    """The answer to a claim: proved, refuted or unknown, with the evidence.

    A verdict is true only when it is proved, so ``not verdict`` does not mean refuted. One on
    several claims has parts: ``verdict[name]`` is a part, and iterating gives their names.

    >>> from catlearn import Para, R, ops, prove
    >>> f = Para.from_callable(lambda x: ops.exp(ops.log(x)), R())
    >>> verdict = prove(f, Para.id(R()))
    >>> verdict.status, verdict.conditions, verdict.check()
    ('proved', ('a > 0',), True)

    Attributes:
        status: "proved", "refuted" or "unknown".
        claim: The claim, in one line.
        method: How it was decided.
        steps: The lines of the proof or refutation. If the claim is unknown, what was tried.
        conditions: What must hold for the proof to apply.
        counterexample: If the claim is refuted, where the sides differ.
        residual: If the claim is unknown, a difference that was not shown to be zero, or "".
        parts: By name, the verdicts that this one is made of.
        sides: The two morphisms, if the claim is one equation.
        definitions: What the names in the other lines stand for, and notes on how to read them.
        lemmas: The facts that the proof uses.
        certificate: The proof as plain data, for the kernel to `check`.
        derivation: The `Derivation` that a proof by rules found, or None.
        advice: What to try next.
        relation: "==", or "<=" if the claim is that the first of `sides` is at most the second.
        where: If a claim about diagrams with blocks is refuted, the path on each side of the
            smallest block in which they first part. Otherwise None.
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
    derivation: Any = None
    advice: tuple[ProofStep, ...] = ()
    relation: str = "=="
    where: tuple[str, str] | None = None

    @classmethod
    def of_parts(cls, claim: str, parts: Mapping[str, Verdict]) -> Verdict:
        """Combine the verdicts on several claims into one.

        Args:
            claim: What the parts claim together.
            parts: The verdicts, by name.

        Returns:
            A verdict that is refuted if any part is, proved if all are, and otherwise unknown.
        """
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
        return cls(
            "proved",
            claim,
            steps=steps,
            conditions=tuple(conditions),
            parts=dict(parts),
            lemmas=lemmas,
            certificate={name: part.certificate for name, part in parts.items()},
        )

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
        """For each parameter coordinate of the left side, its position on the right.

        It is None if the verdict fixes no such order, as with `via`, with dims, or by rules.
        """
        return None if self._places is None else tuple(k for run in self._places for k in run)

    @property
    def relabelled(self) -> bool:
        """Whether the claim is proved, by a proof that moved some parameter coordinate."""
        starts = [run.start for run in self._places or () if run]
        is_moved = starts != sorted(starts) or any(part.relabelled for part in self.parts.values())
        return bool(self) and (is_moved or bool(self._moves))

    def check(self, certificate: Any = None) -> bool:
        """Check a proof again, with the kernel alone and no search.

        Args:
            certificate: A certificate for this verdict's claim. By default it is the verdict's own.

        Returns:
            Whether the kernel accepts it. This is False for any verdict that is not proved.
        """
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
                # The certificate may not assume more rules than this verdict lists.
                found = grounds_of(self._statement, certificate)
                own = grounds_of(self._statement, self.certificate)
                return set(found.assumed) <= set(own.assumed)
            check(self._statement, certificate)
        except RejectedError:
            return False
        return True

    def to_latex(self) -> str:
        """Return the verdict as LaTeX for a paper. It needs amsmath and amssymb."""
        return reports.format_latex(self)

    def to_html(self) -> str:
        """Return the verdict as a fragment of HTML that needs no script, font or network.

        Sides of up to 60 boxes are drawn too. Saved as a file by itself, it fits a phone and
        follows the reader's dark setting.
        """
        return as_fragment(reports.format_html(self), "catlearn-page")

    def to_lean(self, path: StrPath | None = None) -> str:
        """Export the proved equations as a Lean 4 file, which checks them again without Mathlib.

        Args:
            path: Where to save the file, if anywhere.

        Returns:
            The text of the file.

        Raises:
            InputError: The verdict is not proved, or its proof needs more than the export covers.
            LimitError: The claim is too large for Lean.
        """
        from catlearn.proof.lean.export import verdict_in_lean  # only an export needs that package

        source = verdict_in_lean(self)
        if path is not None:
            write_atomically(path, source)
        return source

    def __repr__(self) -> str:
        return reports.format_text(self)

    def _repr_html_(self) -> str:
        return reports.format_html(self)


keep_former_names(__name__)
