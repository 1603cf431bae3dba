"""Classes of things that have been declared the same, as a union-find forest.

networkx has one too, but takes longer to import than all that needs this.
"""

from __future__ import annotations

from typing import final


@final
class Partition:
    """A partition of the whole numbers, in which each starts in a class of its own."""

    def __init__(self) -> None:
        self._parents: dict[int, int] = {}

    def find(self, number: int) -> int:
        """Return the number that stands for the class of `number`."""
        parents = self._parents
        while (parent := parents.get(number, number)) != number:
            parents[number] = parents.get(parent, parent)  # which halves the path
            number = parents[number]
        return number

    def join(self, *numbers: int) -> None:
        """Put all these numbers in one class."""
        for number in numbers[1:]:
            self._parents[self.find(number)] = self.find(numbers[0])
