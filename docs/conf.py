"""Sphinx's settings for the manual. `build_manual.py` runs it."""

import inspect

import catlearn

project, release = "catlearn", catlearn.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

# A single backtick in a docstring is code, as it is in Markdown.
default_role = "code"
myst_enable_extensions = ["attrs_inline"]
myst_heading_anchors = 4

add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_preserve_defaults = True
napoleon_use_ivar = True
napoleon_use_param = napoleon_use_keyword = napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme, html_title = "furo", "catlearn"
html_copy_source = html_show_copyright = False


def describe_constant(app, what, name, constant, options, lines):
    """A loss or a bridge is an instance with a docstring of its own, which autodoc passes over."""
    if what == "data":
        own = getattr(constant, "__dict__", {}).get("__doc__")
        lines[:] = inspect.cleandoc(own or f"``{constant!r}``").splitlines()


def setup(app):
    app.connect("autodoc-process-docstring", describe_constant, priority=100)
