"""Every call that a released catlearn took is still taken, and binds its arguments the same way.

released_interface.json is `interface()` of the last release. It only ever grows.
"""

import json
from pathlib import Path

import pytest

from tests.support.interface import interface

RELEASED = json.loads(Path(__file__).with_name("released_interface.json").read_bytes())
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def accepts_every_call(new, old):
    by_position = [each for each in new if each[1] in POSITIONAL]
    by_keyword = {each[0]: each for each in new if each[1].endswith(("OR_KEYWORD", "KEYWORD_ONLY"))}
    kept = []
    for position, (name, kind, default) in enumerate(old):
        if kind.startswith("VAR"):
            found = [next((each for each in new if each[1] == kind), None)]
        else:
            found = [by_keyword.get(name)] if kind != "POSITIONAL_ONLY" else []
            if kind in POSITIONAL:
                found.append(by_position[position] if position < len(by_position) else None)
        if not found[0] or found[0] != found[-1] or default not in (None, found[0][2]):
            return False
        kept.append(found[0])
    added = [each for each in new if each not in kept]
    return all(default is not None or kind.startswith("VAR") for _, kind, default in added)


# By name, the arguments whose default has changed since. Each has its step in the changelog.
NEW_DEFAULTS = {"prove": "relabel", "from_torch": "state", "System.step": "seed"}


def with_new_defaults(name, signature):
    changed = [argument for end, argument in NEW_DEFAULTS.items() if name.endswith(f".{end}")]
    return [[*each[:2], "None"] if each[0] in changed else each for each in signature]


def test_each_new_default_has_its_upgrade_step():
    changelog = (Path(__file__).parents[1] / "docs" / "changelog.md").read_text(encoding="utf-8")
    for name, argument in NEW_DEFAULTS.items():
        assert any(name in line and f"{argument}=" in line for line in changelog.splitlines())


def test_every_released_name_and_signature_holds():
    current = interface()
    assert sorted(RELEASED.keys() - current.keys()) == []
    changed = {
        name: current[name]
        for name, old in RELEASED.items()
        if old is not None
        and (
            current[name] is None
            or not accepts_every_call(current[name], with_new_defaults(name, old))
        )
    }
    assert changed == {}


A, B = ["a", "POSITIONAL_OR_KEYWORD", None], ["b", "POSITIONAL_OR_KEYWORD", "1"]


@pytest.mark.parametrize(
    ("new", "is_compatible"),
    [
        ([A, B, ["c", "KEYWORD_ONLY", "0"]], True),
        ([[*A[:2], "0"], B], True),
        ([A, B, ["c", "KEYWORD_ONLY", None]], False),
        ([A], False),
        ([B, A], False),
        ([["x", *A[1:]], B], False),
        ([A, [*B[:2], "2"]], False),
        ([A, ["b", "KEYWORD_ONLY", "1"]], False),
    ],
)
def test_a_break_is_noticed(new, is_compatible):
    assert accepts_every_call(new, [A, B]) == is_compatible
