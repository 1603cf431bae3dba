"""Building the site again removes nothing that a build did not put there."""

import pytest

pytest.importorskip("packaging")
pytest.importorskip("nbformat")

from notebooks.build_site import install


def folder_of(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(folder.name)
    return folder


def test_only_an_earlier_builds_files_go(tmp_path):
    site = folder_of(tmp_path / "site", ".git/HEAD", "CNAME")
    install(folder_of(tmp_path / "first", "index.html", "lab/old.js"), site)
    folder_of(site, "lab/mine.css")
    install(folder_of(tmp_path / "second", "index.html", "lab/new.js"), site)
    files = (path for path in site.rglob("*") if path.is_file() and path.suffix != ".json")
    assert {path.relative_to(site).as_posix(): path.read_text() for path in files} == {
        ".git/HEAD": "site",
        "CNAME": "site",
        "lab/mine.css": "site",
        "index.html": "second",
        "lab/new.js": "second",
    }
