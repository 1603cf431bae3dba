"""What the importers for PyTorch and ONNX have in common.

Most of it is the array operations that both libraries have, composed from primitives. An importer
only reads its own arguments and attributes, and then calls one of these.
"""
