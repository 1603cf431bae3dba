"""The writers of files: a scene as SVG, TikZ, draw.io, PNG or PDF, and a sheet as DOT."""
