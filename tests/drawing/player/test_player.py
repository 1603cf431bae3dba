"""The player in Chromium."""

import pytest
import sympy as sp

from catlearn import Para
from tests.support.pages import DARK_PHONE, assert_readable_on_a_dark_phone, served_page
from tests.support.random_diagrams import F

p, a = sp.symbols("p a", real=True)
lin = Para.from_sympy("lin", p * a, params=[p], inputs=[a])
AWKWARD = "</script><b>"

# Each note, by the wire that it is drawn nearest to: "back" if that strand runs backward.
NOTES = """root => [...root.querySelectorAll('.note')].map(note => {
    const box = note.getBBox(), x = box.x + box.width / 2, y = box.y + box.height / 2;
    const distance = wire => Math.min(...Array.from({length: 51}, (_, k) => {
        const point = wire.getPointAtLength(wire.getTotalLength() * k / 50);
        return Math.hypot(point.x - x, point.y - y);
    }));
    const [nearest] = [...root.querySelectorAll('.wire')].sort((u, v) => distance(u) - distance(v));
    return [nearest.dataset.wire + ('backward' in note.dataset ? ' back' : ''), note.textContent];
})"""


@pytest.fixture
def open_page(browser, tmp_path):
    complaints = []

    def load(traces, **options):
        path = tmp_path / "page.html"
        body = "".join(trace.to_html() for trace in traces)
        path.write_text(f'<meta charset="utf-8"><link rel="icon" href="data:,">{body}', "utf-8")
        page = browser.new_page(**options)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on(
            "request", lambda r: r.url.startswith(("file:", "data:")) or complaints.append(r.url)
        )
        page.goto(path.as_uri())
        return page, page.locator(".catlearn-trace")

    yield load
    assert complaints == []


def notes(player):
    return dict(player.evaluate(NOTES))


@pytest.mark.parametrize("learner", [F(lin >> lin), F(lin) >> F(lin)])
def test_stepping_shows_the_numbers_on_their_wires(open_page, learner):
    page, player = open_page([learner.trace((2, 3), 1, 5)])
    # Wires 0 and 1 are the parameters, 2 the input, 3 the hidden value and 4 the output.
    shown = {}
    for new in [
        {"0": "2", "1": "3", "2": "1"},
        {"3": "2"},
        {"4": "6"},
        {"4 back": "5"},
        {"1 back": "14/5", "3 back": "−1"},
        {"0 back": "17/10", "2 back": "−5"},
    ]:
        shown |= new
        assert notes(player) == shown
        player.locator(".next").click()
    page.keyboard.press("g")
    gradients = {"0 back": "3", "1 back": "2", "2 back": "6", "3 back": "3", "4 back": "1"}
    assert notes(player) == shown | gradients
    page.keyboard.press("ArrowLeft")
    assert "0 back" not in notes(player)


def test_hovering_shows_the_formula_with_numbers(open_page):
    _, player = open_page([F(lin >> lin).trace((2, 3), 1, 5)])
    player.locator(".box").nth(1).hover()
    lines = player.locator(".tip").inner_text().splitlines()
    assert lines[0].endswith(("= 3·2 = 6", "= 2·3 = 6")) and lines[1].endswith("= 14/5")


def test_playing_runs_to_the_end(open_page):
    page, player = open_page([F(lin).trace((2,), 1, 5)])
    page.clock.install()
    player.locator(".play").click()
    page.clock.run_for(10_000)
    assert player.locator(".caption").inner_text().startswith("4 of 4")
    assert player.locator(".play").inner_text() == "Play"


def test_two_traces_are_independent(open_page):
    trace = F(lin >> lin).trace((2, 3), 1, 5)
    _, players = open_page([trace, trace])
    players.nth(1).locator(".end").click()
    assert (len(notes(players.nth(0))), len(notes(players.nth(1)))) == (3, 10)


def test_names_stay_text(open_page):
    w = sp.Symbol(AWKWARD, real=True)
    page, player = open_page(
        [F(Para.from_sympy(AWKWARD, w * a, params=[w], inputs=[a])).trace((2,), 1, 5)]
    )
    player.locator(".next").click()
    player.locator(".box").hover()
    for part in (".box text", ".caption", ".working", ".tip"):
        assert AWKWARD in player.locator(part).text_content()
    assert page.locator("b").count() == 0


def test_without_scripts_it_is_a_picture(open_page):
    _, player = open_page([F(lin).trace((2,), 1, 5)], java_script_enabled=False)
    assert player.locator("img").bounding_box()["width"] > 100
    assert player.locator("button").count() == 0


def test_the_saved_player_on_a_dark_phone(browser, tmp_path):
    chain = lin.named("σ") >> lin >> lin >> lin >> lin >> lin
    F(chain).trace((1,) * 6, 1, 5).save(tmp_path / "step.html")
    with served_page(browser, tmp_path / "step.html", **DARK_PHONE) as page:
        page.keyboard.press("ArrowRight")  # with no click before it
        assert page.inner_text(".caption").endswith("Forward through σ")
        for _ in range(5):
            page.tap(".next")
        active = page.locator(".box").last.bounding_box()
        assert 0 < active["x"] < 375 - active["width"]
        page.locator(".box").last.tap()
        assert page.is_visible(".tip")
        assert_readable_on_a_dark_phone(page)


def test_the_key_has_the_colours_of_the_picture(open_page):
    page, player = open_page([F(lin).trace((2,), 1, 5)])
    player.locator(".end").click()

    def colour(selector, part):
        return player.locator(selector).first.evaluate(f"x => getComputedStyle(x).{part}")

    for words, wire in [
        ("value", ".wire:not([data-backward], [data-parameter])"),
        ("parameter", ".wire[data-parameter]:not([data-backward])"),
        ("request", ".wire[data-backward]"),
    ]:
        swatch = f".key > :has-text('{words}') .swatch"
        assert colour(swatch, "borderTopColor") == colour(wire, "stroke")
    swatch = ".key > :has-text('learns') .swatch"
    assert colour(swatch, "backgroundColor") == colour(".box rect", "fill")
    page.keyboard.press("g")
    key = player.locator(".key").inner_text()
    assert "gradient" in key and "request" not in key and "without" not in key
