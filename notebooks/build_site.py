"""Build the manual and the course as one static site, which asks nothing of any other host.

python notebooks/build_site.py [folder]     # by default build/site; it needs npm
"""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections import defaultdict
from email import message_from_bytes
from pathlib import Path

import nbformat
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
PYODIDE, VIZ, PYTHON = "pyodide@314.0.8", "@viz-js/viz@3.31.0", "3.14"
PLATFORM = ["--platform", "pyemscripten_2026_0_wasm32", "--python-version", PYTHON]
MARKERS = {
    "sys_platform": "emscripten",
    "platform_system": "Emscripten",
    "python_version": PYTHON,
    "python_full_version": f"{PYTHON}.0",
    "extra": "",
}
BUILT_FILES = ".built-files.json"
KERNEL_NEEDS = ["micropip", "ipython", "jedi", "comm"]
# JupyterLite loads this in place of Pyodide's own module.
LOADER = """import { loadPyodide as load } from "./pyodide.mjs";
import { instance } from "./viz.mjs";
export * from "./pyodide.mjs";

export async function loadPyodide(options) {
  const [pyodide, viz] = await Promise.all([load(options), instance()]);
  pyodide.registerJsModule("viz", viz);
  return pyodide;
}
"""
# A link to the root that names a notebook opens it, as it does on any JupyterLite site.
TO_THE_LAB = """<script>if (new URLSearchParams(location.search).has("path"))
location.replace("lab/index.html" + location.search + location.hash);</script>"""
SETTINGS = {
    "appName": "catlearn",
    "defaultKernelName": "python",
    "settingsOverrides": {
        "@jupyterlab/docmanager-extension:plugin": {
            "autosaveInterval": 1,  # second
            "defaultViewers": {"markdown": "Markdown Preview"},
        }
    },
    "litePluginSettings": {
        "@jupyterlite/pyodide-kernel-extension:kernel": {
            "pyodideUrl": "./static/pyodide/with-graphviz.mjs",
            "disablePyPIFallback": True,
        }
    },
}
KERNEL = Path(sys.prefix, "share/jupyter/labextensions/@jupyterlite/pyodide-kernel-extension")
BUILD = {
    "LiteBuildConfig": {
        "output_dir": "site",
        "apps": ["lab"],
        "no_sourcemaps": True,
        "no_unused_shared_packages": True,
        # Whatever else is installed here stays out.
        "ignore_sys_prefix": ["federated_extensions"],
        "federated_extensions": [str(KERNEL)],
    }
}


def run(*command: object, cwd: Path) -> str:
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def from_npm(package: str, members: dict[str, str], folder: Path) -> None:
    with tempfile.TemporaryDirectory() as work:
        name = run(shutil.which("npm"), "pack", "--silent", package, cwd=Path(work)).strip()
        with tarfile.open(Path(work, name)) as archive:
            for member, target in members.items():
                (folder / target).write_bytes(archive.extractfile(f"package/{member}").read())


def described(wheel: Path) -> tuple[dict, list[Requirement]]:
    """A wheel's entry in Pyodide's lock file, and what it needs in a browser."""
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        own = next(
            name for name in names if name.endswith(".dist-info/METADATA") and name.count("/") == 1
        )
        metadata = message_from_bytes(archive.read(own))
    stated = map(Requirement, metadata.get_all("Requires-Dist", []))
    needs = [each for each in stated if not each.marker or each.marker.evaluate(MARKERS)]
    tops = {name.partition("/")[0].removesuffix(".py") for name in names}
    entry = {
        "name": canonicalize_name(metadata["Name"]),
        "version": metadata["Version"],
        "file_name": wheel.name,
        "install_dir": "site",
        "package_type": "package",
        "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest(),
        "imports": sorted(filter(str.isidentifier, tops)),
        "depends": [canonicalize_name(each.name) for each in needs],
    }
    return entry, needs


def add_wheels(folder: Path) -> dict[str, dict]:
    """pip would judge each marker by this machine, so the dependencies are followed here."""
    pip = sys.executable, "-m", "pip"
    run(*pip, "wheel", "--no-deps", ROOT, cwd=folder)
    wanted, entries = list(map(Requirement, KERNEL_NEEDS)), {}
    while True:
        for wheel in sorted(folder.glob("*.whl")):
            entry, needs = described(wheel)
            entries[entry["name"]] = entry
            wanted += needs
        versions = defaultdict(SpecifierSet)
        for each in wanted:
            versions[canonicalize_name(each.name)] &= each.specifier
        versions["numpy"] &= ">=2.6.0rc1"  # its only wheel for this platform
        missing = []
        for name, allowed in versions.items():
            if name in entries and not allowed.contains(entries[name]["version"], prereleases=True):
                (folder / entries.pop(name)["file_name"]).unlink()
            if name not in entries:
                missing.append(f"{name}{allowed}")
        if not missing:
            return entries
        run(*pip, "download", "--no-deps", "--only-binary=:all:", *PLATFORM, *missing, cwd=folder)


def add_python(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    own = [
        "pyodide.mjs",
        "pyodide.asm.mjs",
        "pyodide.asm.wasm",
        "python_stdlib.zip",
        "pyodide-lock.json",
    ]
    from_npm(PYODIDE, {name: name for name in own}, folder)
    from_npm(VIZ, {"dist/viz.js": "viz.mjs"}, folder)
    (folder / "with-graphviz.mjs").write_text(LOADER, encoding="utf-8")
    lock = json.loads((folder / "pyodide-lock.json").read_bytes())
    lock["packages"] = add_wheels(folder)
    (folder / "pyodide-lock.json").write_text(json.dumps(lock), encoding="utf-8")


def publish(notebook: bytes) -> bytes:
    """A notebook as the site serves it, with a record of its edition for corrections.mjs.

    A file holds each text as a list of lines, which JupyterLite would show with commas between
    them. nbformat joins the lines as it reads.
    """
    content = nbformat.reads(notebook.decode(), as_version=4)
    content.metadata["published"] = {
        "edition": hashlib.sha256(notebook).hexdigest(),
        "cells": [{"cell_type": cell.cell_type, "source": cell.source} for cell in content.cells],
    }
    return json.dumps(content).encode()


def add_files(folder: Path) -> None:
    """Copy what JupyterLab's file browser shows: the lessons, and the pages that they link to."""
    skipped = shutil.ignore_patterns("*.py", "*.mjs", "__pycache__", ".*")
    shutil.copytree(ROOT / "notebooks", folder / "notebooks", ignore=skipped)
    shutil.copytree(ROOT / "docs", folder / "docs", ignore=skipped)
    shutil.copy(ROOT / "README.md", folder)
    for example in ROOT.glob("docs/examples/*.py"):
        shutil.copy(example, folder / "docs" / "examples")
    for notebook in folder.rglob("*.ipynb"):
        notebook.write_bytes(publish(notebook.read_bytes()))
    # JupyterLite shows a picture by way of btoa, which fails on any letter outside Latin-1.
    for picture in folder.rglob("*.svg"):
        text = picture.read_text(encoding="utf-8")
        picture.write_bytes(text.encode("ascii", "xmlcharrefreplace"))


def add_corrections(lab: Path) -> None:
    """Have the lab's page run corrections.mjs before JupyterLite reads the browser's storage."""
    shutil.copy(Path(__file__).with_name("corrections.mjs"), lab)
    page = (lab / "index.html").read_text(encoding="utf-8")
    first = 'await import("./corrections.mjs").catch(console.error);'
    page, count = re.subn(r"await import\(\s*'\.\./config-utils\.js", rf"{first} \g<0>", page)
    if count != 1:
        sys.exit("This JupyterLite starts in an unknown way. Install the one in the extra `site`.")
    (lab / "index.html").write_text(page, encoding="utf-8")


def add_manual(site: Path) -> None:
    """Put the manual's front page in the place of JupyterLite's, whose settings it must keep."""
    launcher = (site / "index.html").read_text(encoding="utf-8")
    settings = re.search(r'<script\s+id="jupyter-config-data".*?</script>', launcher, re.S)[0]
    extra = " ".join(f"{settings} {TO_THE_LAB}".split())
    run(sys.executable, ROOT / "docs" / "build_manual.py", site, extra, cwd=ROOT)


def install(built: Path, site: Path) -> None:
    """Put a build in its folder. Only the files of an earlier build are removed."""
    record = site / BUILT_FILES
    earlier = json.loads(record.read_bytes()) if record.exists() else []
    files = [path.relative_to(built).as_posix() for path in built.rglob("*") if path.is_file()]
    shutil.copytree(built, site, dirs_exist_ok=True)
    for name in set(earlier) - set(files):
        if (site / name).resolve().is_relative_to(site.resolve()):
            (site / name).unlink(missing_ok=True)
    record.write_text(json.dumps(sorted(files)), encoding="utf-8")


def build(site: Path) -> None:
    if not shutil.which("npm"):
        sys.exit("Pyodide and Graphviz come from npm. Install Node.js, which has it.")
    others = (path for path in site.glob("*") if path.name[0] != "." and path.name != "CNAME")
    if any(others) and not (site / "jupyter-lite.json").exists():
        sys.exit(f"{site} holds something other than a site. Name an empty or a new folder.")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        add_files(work / "files")
        settings = {"jupyter-lite-schema-version": 0, "jupyter-config-data": SETTINGS}
        (work / "jupyter-lite.json").write_text(json.dumps(settings), encoding="utf-8")
        (work / "jupyter_lite_config.json").write_text(json.dumps(BUILD), encoding="utf-8")
        run(sys.executable, "-m", "jupyterlite_core", "build", cwd=work)
        add_corrections(work / "site" / "lab")
        add_python(work / "site" / "static" / "pyodide")
        add_manual(work / "site")
        (work / "site" / ".nojekyll").touch()  # or GitHub Pages would leave files out
        install(work / "site", site)
    size = sum(path.stat().st_size for path in site.rglob("*") if path.is_file())
    print(f"The site takes {size / 1e6:.0f} MB. To try it: python3 -m http.server -d {site}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "build" / "site")
    build(parser.parse_args().folder.resolve())
