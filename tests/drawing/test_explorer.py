"""The explorer in Chromium, under real keys, fingers, Back and reload."""

from functools import reduce
from operator import rshift
from xml.etree import ElementTree

import pytest

from catlearn import Equation, L, Para, R, nn
from catlearn.interop import from_torch
from tests.support.pages import DARK_PHONE, PHONE, assert_readable_on_a_dark_phone, served_page

playwright = pytest.importorskip("playwright.sync_api")
AWKWARD = "</script><b>σ & #?%"


def expect(target):
    playwright.expect.set_options(timeout=30_000)
    return playwright.expect(target)


def net(depth=12):
    """Each layer has (4·6 + 6) + (6·4 + 4) = 58 parameters, and the head has 4·2 + 2 = 10."""
    layer = nn.dense(4, 6, "tanh").named("up") >> nn.dense(6, 4).named("down")
    body = reduce(rshift, (layer.named(f"layers.{k}") for k in range(depth)))
    return body.named("body") >> nn.dense(4, 2).named("head")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer") / "net.html"
    net().draw(path)
    return path


def box(page, path):
    return page.locator(f'#canvas [data-path="{path}"]')


def view(page):
    return [float(x) for x in page.get_attribute("#canvas svg", "viewBox").split()]


def assert_inside(page, *names):
    expect(page.locator("#trail button + button")).to_have_text(list(names))


def tab_to(page, label):
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.ariaLabel") == label:
            return
    pytest.fail(f"Tab never reaches {label}.")


def search(page, text):
    """Type into the search box, from outside it, and return the paths that are listed."""
    page.keyboard.press("/")
    page.keyboard.type(text)
    return page.locator("#hits button").evaluate_all("all => all.map(x => x.firstChild.data)")


def test_keys_lead_in_and_back_with_the_zoom_kept(browser, path):
    with served_page(browser, path) as page:
        tab_to(page, "body")
        assert "696 parameters" in page.inner_text("#facts")
        page.keyboard.press("Enter")
        assert_inside(page, "body")
        whole = view(page)
        for key in "+", "ArrowRight":
            page.keyboard.press(key)
        zoomed = view(page)
        assert zoomed[2] == pytest.approx(whole[2] / 1.4) and zoomed[0] > whole[0] + whole[2] / 7
        tab_to(page, "body.layers.0")
        page.keyboard.press("Space")
        assert_inside(page, "body", "layers.0")
        page.keyboard.press("Escape")
        assert_inside(page, "body")
        expect(box(page, "body.layers.0")).to_be_focused()
        assert view(page) == zoomed
        page.keyboard.press("0")
        assert view(page) == whole


def test_back_forward_and_reload_keep_the_place_and_the_zoom(browser, path):
    with served_page(browser, path) as page:
        box(page, "body").click()
        page.keyboard.press("+")
        outer = view(page)
        box(page, "body.layers.0").click()
        page.keyboard.press("-")
        inner = view(page)
        page.reload()
        assert_inside(page, "body", "layers.0")
        assert view(page) == inner
        page.go_back()
        assert_inside(page, "body")
        assert view(page) == outer
        page.go_forward()
        assert_inside(page, "body", "layers.0")
        page.click("#trail button:text-is('body')")
        assert view(page) == outer


def test_a_link_leads_to_its_place_and_back_leads_outwards(browser, path):
    with served_page(browser, path, "#in=body.layers.7.up") as page:
        assert_inside(page, "body", "layers.7", "up")
        for names in ["body", "layers.7"], ["body"], []:
            page.keyboard.press("Escape")
            assert_inside(page, *names)
        expect(page.locator("#back")).to_be_disabled()
        page.goto(page.url.partition("#")[0] + "#in=gone")
        expect(page.locator("#facts")).to_contain_text("names gone, which is not here")


def test_repeats_are_folded_and_each_can_be_opened(browser, path):
    with served_page(browser, path, "#in=body") as page:
        assert page.title() == "body; head, 706 parameters"
        assert page.locator("#canvas .box").count() == 1
        assert page.locator("#canvas .wire").count() == 2
        tab_to(page, "12×")
        for key in "Enter", "ArrowDown", "ArrowDown", "Enter":
            page.keyboard.press(key)
        assert_inside(page, "body", "layers.2")


def test_a_hit_is_marked_among_its_neighbours(browser, path):
    with served_page(browser, path) as page:
        assert search(page, "layers.1") == ["body.layers.1"]
        page.keyboard.type("0.down")
        page.keyboard.press("Enter")
        for _ in range(2):
            assert_inside(page, "body", "layers.10")
            assert page.text_content(".sought") == "down" and box(page, "body.layers.10.up").count()
            assert "R(6) → R(4) · 28 parameters" in page.inner_text("#facts")
            page.reload()
        search(page, "body.layers.5")
        page.keyboard.press("Enter")
        assert "one of 12 repeats, drawn once as layers.0" in page.inner_text("#facts")
        page.keyboard.press("Enter")
        assert_inside(page, "body", "layers.5")


def test_search_ranks_and_says_when_it_cuts(browser, tmp_path):
    (nn.dense(4, 4).named("upper") >> net(60) >> nn.dense(2, 2).named("up")).draw(
        tmp_path / "net.html"
    )
    with served_page(browser, tmp_path / "net.html") as page:
        listed = search(page, "up")
        assert listed[:2] == ["up", "body.layers.0.up"] and len(listed) == 50
        assert "The first 50 of 62 matches" in page.inner_text("#summary")
        page.keyboard.type("s+0")  # no key is a command here
        assert page.input_value("#search") == "ups+0"
        assert page.inner_text("#summary") == "Nothing has that name."
        page.keyboard.press("Escape")
        expect(page.locator("#found")).to_be_hidden()


def test_search_finds_what_a_figure_writes(browser, tmp_path):
    nn.transformer_block(R(6, 8), heads=2).figure("4in", "8in").save(tmp_path / "net.html")
    with served_page(browser, tmp_path / "net.html") as page:
        labels = page.locator("#canvas .box text").evaluate_all(
            "all => all.map(text => (text.ariaLabel ?? text.textContent).split('\\n')[0])"
        )
        assert "LayerNorm" in labels
        for label in set(labels):
            assert search(page, label), label
            page.keyboard.press("Escape")
        search(page, "layernorm")
        page.keyboard.press("Enter")
        assert page.text_content(".sought") == "LayerNorm"


def test_fingers_open_pan_and_pinch(browser, path):
    with served_page(browser, path, **PHONE) as page:
        session = page.context.new_cdp_session(page)

        def gesture(*moments):
            kinds = ["touchStart", *["touchMove"] * (len(moments) - 1), "touchEnd"]
            for kind, xs in zip(kinds, [*moments, []], strict=True):
                points = [{"x": x, "y": 200, "id": k} for k, x in enumerate(xs)]
                session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            page.evaluate("new Promise(requestAnimationFrame)")

        box(page, "head").tap()
        page.tap("#canvas .opens")
        assert_inside(page, "head", "dense")
        leaf = page.locator("#canvas [role=img]").first
        leaf.tap()
        expect(page.locator("#facts")).to_contain_text(leaf.get_attribute("data-path"))
        left, _, width, _ = view(page)
        gesture([200], [170], [125])
        assert view(page)[0] == pytest.approx(left + width / 5)
        gesture([150, 250], [125, 275], [100, 300])
        assert view(page)[2] == pytest.approx(width / 2)
        page.tap("#back")
        assert_inside(page, "head")


def test_a_drag_opens_nothing_and_the_wheel_zooms(browser, path):
    with served_page(browser, path) as page:
        before, own = view(page), box(page, "body").bounding_box()
        page.mouse.move(own["x"] + 10, own["y"] + 10)
        page.mouse.down()
        page.mouse.move(own["x"] + 90, own["y"] + 10, steps=4)
        page.mouse.up()
        assert view(page)[0] == pytest.approx(before[0] - 80 * before[2] / 1280)
        assert_inside(page)
        page.mouse.wheel(0, -300)
        page.wait_for_function(f"() => canvas.firstChild.viewBox.baseVal.width < {before[2] - 1}")


def saved_words(page):
    with page.expect_download() as saving:
        page.keyboard.press("s")
    picture = ElementTree.parse(saving.value.path()).getroot()
    return saving.value.suggested_filename, set(picture.itertext())


def test_the_picture_is_saved_as_svg(browser, path):
    with served_page(browser, path, "#in=body.layers.3") as page:
        name, words = saved_words(page)
        assert name == "body.layers.3.svg" and {"up", "down"} <= words


def test_in_a_notebook_it_leaves_the_history_alone(browser, tmp_path):
    (tmp_path / "cell.html").write_text(net().draw().explore()._repr_html_(), "ascii")
    with served_page(browser, tmp_path / "cell.html") as page:
        frame, length = page.frame_locator("iframe"), page.evaluate("history.length")
        assert page.evaluate("document.activeElement.tagName") == "BODY"
        box(frame, "body").click()
        assert_inside(frame, "body")
        assert "12×" in saved_words(page)[1]
        page.keyboard.press("Escape")
        assert_inside(frame)
        assert page.evaluate("history.length") == length


def test_names_stay_text_on_a_dark_phone(browser, tmp_path):
    net(2).named(AWKWARD).draw(tmp_path / "net.html")
    with served_page(browser, tmp_path / "net.html", **DARK_PHONE) as page:
        assert page.title() == f"{AWKWARD}, 126 parameters"
        page.tap("#canvas .opens")
        assert_inside(page, AWKWARD)
        page.goto(page.url.replace(".html", ".html?afresh"))
        assert_inside(page, AWKWARD)
        assert page.locator("b").count() == 0
        assert_readable_on_a_dark_phone(page)


def test_learners_loops_and_bare_wires_open(browser, tmp_path):
    wires = Para.id(R(2)).named("nothing")
    for diagram, clicks in (
        (L(0.1)(net(2)), 3),
        (nn.rnn_cell(2, 2).scan(5, state=R(2)), 2),
        (wires, 1),
    ):
        diagram.draw(tmp_path / "net.html")
        with served_page(browser, tmp_path / "net.html") as page:
            for count in range(1, clicks + 1):
                page.locator("#canvas .opens[data-path]").first.press("Enter")
                expect(page.locator("#trail button")).to_have_count(count + 1)
                expect(page.locator("#canvas svg")).to_be_visible()


def test_an_equation_can_be_zoomed_but_not_searched(browser, tmp_path):
    Equation(net(1), net(2)).draw(tmp_path / "both.html")
    with served_page(browser, tmp_path / "both.html") as page:
        before = view(page)
        page.keyboard.press("+")
        assert view(page)[2] < before[2] and page.is_disabled("#search")


def imported(kind):
    """Return a small module and its diagram."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    tokens = torch.arange(3, 9)[None]
    if kind == "t5":
        config = transformers.T5Config(vocab_size=20, d_model=8, d_kv=4, d_ff=8, num_layers=3)
        module = transformers.T5EncoderModel(config).eval()
    else:
        config = transformers.LlamaConfig(num_hidden_layers=5, use_cache=False)
        with torch.device("meta"):
            module = transformers.LlamaForCausalLM(config).eval()
    return module, from_torch(module, tokens)[0]


def count_of(module):
    return f"{sum(each.numel() for each in module.parameters()):,} parameters"


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "blocks"), [("t5", "encoder.block"), ("llama", "model.layers")])
def test_names_and_counts_are_pytorchs(browser, tmp_path, kind, blocks):
    module, diagram = imported(kind)
    diagram.draw(tmp_path / "net.html")
    with served_page(browser, tmp_path / "net.html") as page:
        assert page.title() == f"{type(module).__name__}, {count_of(module)}"
        for number, block in enumerate(module.get_submodule(blocks)):
            search(page, f"{blocks}.{number}")
            page.keyboard.press("Enter")
            assert f" {count_of(block)}" in page.inner_text("#facts")
        assert page.locator("#canvas .wire").count() < 12


@pytest.mark.slow
def test_a_number_in_a_name_is_no_part_of_a_class(browser, tmp_path):
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential()
    for name in "conv1", "conv2", "conv21":
        module.add_module(name, torch.nn.Conv2d(1, 1, 2))
    from_torch(module, torch.ones(1, 1, 5, 5))[0].draw(tmp_path / "net.html")
    with served_page(browser, tmp_path / "net.html") as page:
        assert search(page, "conv2") == ["conv2"]
        page.keyboard.press("Escape")
        assert {"conv1", "conv2", "conv21"} <= set(search(page, "Conv2d"))
