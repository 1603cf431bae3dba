"""Drawing leaves the process as it found it, also from threads, and ignores the user's settings."""

import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import matplotlib.style
import pytest
from matplotlib.mathtext import MathTextParser
from matplotlib.patheffects import withStroke

from catlearn import Para, Ty
from catlearn.drawing.layout import labels, mathematics

A = Ty("A")
SUFFIXES = (".svg", ".png", ".pdf", ".tex")
UNUSUAL = {
    **{"mathtext.default": "regular", "mathtext.fontset": "stix", "mathtext.fallback": None},
    **{"font.size": 33, "font.family": "serif", "font.weight": "bold", "font.style": "italic"},
    **{"text.usetex": True, "text.hinting": "either", "text.antialiased": False},
    **{"path.sketch": (1, 100, 2), "path.effects": [withStroke(linewidth=4)], "path.snap": False},
    **{"figure.autolayout": True, "figure.frameon": False, "figure.dpi": 30},
    **{"savefig.bbox": "tight", "savefig.facecolor": "red", "patch.antialiased": False},
    **{"pdf.use14corefonts": True, "pdf.compression": 0, "pdf.inheritcolor": True},
}


def draw_to_bytes(k, path):
    label = rf"$\frac{{a_{{{k}}}}}{{\sqrt{{b}}}}+\sum_i x^2 \oslash$ W_q"
    (Para.box(label, A, A) >> Para.box("plain", A, A)).draw(path, dpi=50)
    return path.read_bytes()


def clear_caches():
    mathematics.typeset_formula.cache_clear()
    labels.typeset.cache_clear()


@pytest.fixture
def switching_often():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_users_settings_change_nothing_and_stay(suffix, tmp_path):
    usual = draw_to_bytes(0, tmp_path / f"usual{suffix}")
    clear_caches()
    with matplotlib.style.context(["dark_background", UNUSUAL]):
        before = matplotlib.rcParams.copy()
        assert draw_to_bytes(0, tmp_path / f"styled{suffix}") == usual
        assert matplotlib.rcParams.copy() == before


def test_threads_draw_what_one_thread_does(switching_often, tmp_path):
    paths = [tmp_path / f"{k}{SUFFIXES[k % 4]}" for k in range(8)]
    alone = list(map(draw_to_bytes, range(8), paths))
    clear_caches()
    filters, seen = list(warnings.filters), set()
    with matplotlib.rc_context({"font.size": 33}), ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(draw_to_bytes, k, path) for k, path in enumerate(paths)]
        # Meanwhile the user's own thread changes a setting, and typesets for a plot.
        while not all(job.done() for job in jobs):
            matplotlib.rcParams["lines.linewidth"] = width = len(seen) + 2
            MathTextParser("path").parse(r"$\frac{1}{x^2}$")
            seen.add((width, matplotlib.rcParams["font.size"], warnings.filters == filters))
            time.sleep(0.005)
            assert matplotlib.rcParams["lines.linewidth"] == width
        assert [job.result() for job in jobs] == alone
        assert {each[1:] for each in seen} == {(33, True)}
        assert matplotlib.rcParams["pdf.fonttype"] == 3 and warnings.filters == filters


@pytest.mark.parametrize("suffix", [".png", ".pdf"])
def test_a_letter_that_no_font_has_draws_no_warning(suffix, tmp_path):
    Para.box("\U00017000 \U0010fffd", A, A).draw(path := tmp_path / f"f{suffix}")
    assert path.stat().st_size
