"""Layout: turn a sheet (the graph to draw) into a scene (shapes and wires with coordinates).

This is Sugiyama's layered method. `scene_builder` runs the steps in order:

- `tiles` measures each node.
- `columns` assigns each node to a column, and `nesting` says what a bend must go round.
- `placement` orders each column and assigns heights. It is the only step that uses Graphviz.
  Where there are bends, `planarity` offers it a second order.
- `crossings`, `alignment` and `kinks` refine those heights.
- `routes` spaces the columns and finds the path of each wire.

Layout always runs from left to right, and `transforms` turns the result afterwards. A *length* is
measured along the flow, a *breadth* across it, and a *level* is a distance down from the top.

`circuit` and `stages` draw the opened view of a learner or lens. `towers` and `detours` join two
finished scenes. `labels`, `mathematics` and `fonts` typeset text.
"""
