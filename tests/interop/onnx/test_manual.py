"""The manual lists exactly the operators that there are."""

import re
from pathlib import Path

from catlearn.interop.onnx.operators import SUPPORTED


def test_the_table_of_operators_is_true():
    page = (Path(__file__).parents[3] / "docs" / "interop.md").read_text(encoding="utf-8")
    table = page.partition("| Kind | Operators |")[2].partition("\n\n")[0]
    assert sorted(re.findall(r"`(\w+)`", table)) == sorted(SUPPORTED)
