"""From a sheet to a scene, by Sugiyama's layered method. `painting` runs the steps in order.

`tiles` measures each node, `columns` does layer assignment, `placement` crossing minimisation and
coordinate assignment, and `routing` edge routing. `circuit` is the opened view of a learner.
"""
