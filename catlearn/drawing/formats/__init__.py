"""A scene as SVG, TikZ, PNG or PDF, and a sheet as DOT."""
