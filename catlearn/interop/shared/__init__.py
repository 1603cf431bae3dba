"""The array operations that PyTorch and ONNX both have, composed from primitives.

An importer only reads its own arguments and attributes, and then calls one of these.
"""
