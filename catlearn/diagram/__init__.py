"""The syntax of string diagrams: objects, boxes, terms, wirings, their equality and rewriting.

Read `objects`, `boxes`, `wiring` and `terms` first. Nothing here gives a box a meaning.
"""

__all__: list[str] = []
