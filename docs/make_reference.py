"""Write reference.md from the docstrings: ``python docs/make_reference.py``."""

import inspect
import re
from functools import cached_property
from pathlib import Path
from types import ModuleType

import catlearn
from catlearn._system import write_atomically

PAGE = Path(__file__).with_name("reference.md")
MORPHISMS = [catlearn.Para, catlearn.Learn, catlearn.Lens, catlearn.ParaLens, catlearn.Free]
OPENING = """# Reference

Every public name. `help(name)` has the full text and examples. What this manual does not
mention is private. `python docs/make_reference.py` writes this page from the docstrings.
"""


def results():
    """Classes that users meet only as what a call returns."""
    learner = catlearn.L(1)(catlearn.nn.scale())
    trace = learner.trace((1,), 1, 1)
    refuted = catlearn.prove(catlearn.nn.activation("square"), catlearn.nn.activation(None))
    losses = catlearn.train(learner, [1], [1]).losses
    found = catlearn.losses.quadratic.hypothesis
    examples = learner.formulas(), learner.draw(), trace, trace.frames()[0], trace.table()
    return [type(x) for x in (*examples, refuted.counterexample, found, losses)]


def summary(thing):
    paragraph = (inspect.getdoc(thing) or "").split("\n\n")[0]
    return " ".join(paragraph.split()).replace("``", "`")


def signature(function, is_method):
    """Its arguments as one would type them, without annotations."""
    parameters = [
        each.replace(annotation=each.empty, default=_Default(each.default))
        if each.default is not each.empty
        else each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if not each.name.startswith("_")
    ]
    if parameters and parameters[0].name in ("self", "cls"):
        parameters[:1] = [] if is_method else [parameters[0].replace(name="x")]
    return str(inspect.Signature(parameters))


class _Default:
    def __init__(self, value):
        self.value = value

    def __repr__(self):
        shown = repr(self.value)
        if inspect.isclass(self.value):
            return self.value.__name__
        return getattr(self.value, "name", "…") if re.search(r"[<\n]", shown) else shown


def entry(name, thing, is_method=False):
    if isinstance(thing, property | cached_property):
        return name, summary(thing)
    if inspect.isroutine(thing):
        return name + signature(thing, is_method), summary(thing)
    if inspect.isclass(thing):
        if thing.__module__ == "numpy":
            return name, f"`numpy.{name}`, for annotations."
        is_result = issubclass(thing, BaseException | catlearn.Run | catlearn.Verdict)
        is_built = "__init__" in vars(thing) and not is_result
        return name + (signature(thing.__init__, True) if is_built else ""), described(thing)
    if isinstance(thing, catlearn.ErrorFunction):
        return name, f"The error `{thing()}`."
    if isinstance(thing, catlearn.losses.Loss):
        return name, f"The {thing.name} loss, for `train(net, ..., loss=)`."
    if isinstance(thing, catlearn.lenses.Bridge):
        return name, f"The `Bridge` {name.replace('_to_', ' → ').replace('_', ' ')}."
    return name, f"`{thing!r}`"


def described(cls):
    fields = [name for name in inspect.get_annotations(cls) if name[0] != "_"]
    return summary(cls) + (f" It has `{'`, `'.join(fields)}`." if fields else "")


def members(cls):
    inherited = {
        name for base in cls.__mro__ if base.__module__ == "builtins" for name in dir(base)
    }
    found = {name: getattr(cls, name) for name in dir(cls) if name[0] != "_"}
    return {
        name: entry(name, thing, is_method=True)
        for name, thing in found.items()
        if name not in inherited
        and (inspect.isroutine(thing) or isinstance(thing, property | cached_property))
    }


def table(heading, entries, opening=""):
    rows = ["| `{}` | {} |".format(*(cell.replace("|", r"\|") for cell in row)) for row in entries]
    body = ["| Name | Meaning |\n|---|---|\n" + "\n".join(rows)] if rows else []
    return "\n\n".join(filter(None, [heading, opening, *body])) + "\n"


def sections():
    every = list(map(members, MORPHISMS))
    shared = {k: v for k, v in every[0].items() if all(other.get(k) == v for other in every)}
    top = {name: getattr(catlearn, name) for name in catlearn.__all__}
    modules = [catlearn, *(thing for thing in top.values() if isinstance(thing, ModuleType))]
    seen = set()
    for module in modules:
        public = {name: getattr(module, name) for name in sorted(module.__all__)}
        public = {k: v for k, v in public.items() if not isinstance(v, ModuleType)}
        yield table(f"## {module.__name__}", [entry(*item) for item in public.items()])
        if module is catlearn:
            yield table("### Every morphism", shared.values())
        classes = filter(inspect.isclass, public.values())
        for cls in (each for each in classes if each.__module__.startswith("catlearn")):
            own = [v for k, v in members(cls).items() if cls not in MORPHISMS or k not in shared]
            if own and cls not in seen:
                yield table(f"### {cls.__name__}", own)
            seen.add(cls)
    yield "## What calls return\n"
    for cls in results():
        yield table(f"### {cls.__name__}", members(cls).values(), described(cls))


def page():
    return "\n".join([OPENING, *sections()])


if __name__ == "__main__":
    write_atomically(PAGE, page())
