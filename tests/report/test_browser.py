"""The page in Chromium."""

import subprocess
from pathlib import Path

import pytest

from sweeplet.formatting import format_value
from sweeplet.report import Feed
from tests.report import cases
from tests.report.live import Deleted, Source, serving

pytestmark = pytest.mark.slow

PATIENCE = 60_000  # Milliseconds. Only a broken page or a starved machine comes near it.
RANGE = "document.querySelector('#progress-0 .plot').layout.yaxis.range"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    tool = Path(__file__).parents[2] / "hack" / "tool"
    path = subprocess.check_output([tool, "chromium"], text=True).strip()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1280, "height": 900}, has_touch=True)
    page.set_default_timeout(PATIENCE)
    page.errors, page.requests = [], []
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("console", lambda said: said.type == "error" and page.errors.append(said.text))
    page.on("request", lambda request: page.requests.append(request.url))
    yield page
    page.close()
    assert page.errors == []


@pytest.fixture
def show(page, tmp_path):
    def show(html):
        file = tmp_path / "report.html"
        file.write_text(html, encoding="utf-8")
        visit(page, file.as_uri())
        assert page.requests.pop() == file.as_uri()
        assert page.requests == []

    return show


def visit(page, url):
    page.goto(url)
    page.wait_for_selector("body[data-ready]")


def column(page, title):
    place = page.locator("#trials th").all_text_contents().index(title) + 1
    return page.locator(f"#trials td:nth-child({place})").all_text_contents()


def sort_by(page, title):
    page.locator("#trials th").get_by_text(title, exact=True).click()


def after_the_next_poll(page, selector):
    page.clock.fast_forward(2000)
    found = page.wait_for_selector(selector)
    page.evaluate("drawing")
    return found


def plotted(page, key):
    """The trials under each name in a plot's legend."""
    data = page.evaluate(f"drawing.then(() => document.querySelector('#{key} .plot').data)")
    named = (each for each in data if "customdata" in each and each.get("showlegend", True))
    return {each["name"]: set(each["customdata"]) - {None} for each in named}


def select(page, selector):
    """Returns what would be copied."""
    copy = "node => (getSelection().selectAllChildren(node), `${getSelection()}`)"
    return page.locator(selector).first.evaluate(copy).strip()


def side_by_side(page, selector):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return {name: rest for name, *rest in page.locator(selector).evaluate_all(cells)}


def test_a_reader_sorts_filters_and_opens_trials_offline(page, show):
    case = cases.eventful()
    show(case.page())
    assert page.locator(".js-plotly-plot").count() == 5
    assert "the gradient overflowed" in page.text_content("#failures")
    best = case.experiment.status.best.trial.removeprefix("exp-")
    assert column(page, "Trial")[0] == best
    for descending in (True, False):
        sort_by(page, "accuracy")
        cells = column(page, "accuracy")
        values = [float(cell) for cell in cells if cell]
        assert (values, cells[-1]) == (sorted(values, reverse=descending), "")
    page.fill("#search", "OVERFLOWED")
    assert set(column(page, "Phase")) == {"Failed"}
    page.fill("#search", "")
    assert plotted(page, "timeline")["Preempted or lost"] == {1}
    page.locator("#timeline .barlayer .trace").nth(1).locator("path").click(force=True)
    assert "Preempted" in page.wait_for_selector("dialog[open]").text_content()


def test_the_policy_stops_requests_and_foreign_scripts(page, show):
    source = Source(cases.empty())
    show(source.case.page())
    assert "There are no trials" in page.text_content("#summary")
    assert page.locator("#trials").is_hidden()
    with serving(source) as server:
        fetch = "url => fetch(url, {mode: 'no-cors'}).then(() => 'sent', () => 'stopped')"
        assert page.evaluate(fetch, f"{server.url}state") == "stopped"
    assert source.readings == 1
    page.evaluate("document.body.append(element('script', {}, 'document.title = 1'))")
    assert page.title() == "exp · Sweeplet"
    page.errors.clear()


def test_markup_stays_text_in_a_narrow_window(page, show):
    page.set_viewport_size({"width": 360, "height": 700})
    case = cases.marked_up()
    show(case.page())
    metric = case.experiment.spec.objectives[0].metric
    assert page.text_content("#curves .ytitle") == metric
    assert page.text_content("#timeline .ytick") == "<b>node</b>"
    assert cases.MARKUP in page.text_content("#failures .log")
    assert any(cell.startswith(cases.MARKUP[:30]) for cell in column(page, "text"))
    page.locator("#progress-0 .point").last.hover(force=True)
    assert f"{metric} = " in page.wait_for_selector("#progress-0 .hovertext").text_content()
    page.fill("#search", "Failed")
    page.locator("#trials td button").last.click()
    assert cases.MARKUP in page.text_content("dialog")
    assert page.locator("main a, main img, dialog a, dialog img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_twenty_thousand_trials_are_paged_and_thinned(page, show, tmp_path):
    show(cases.multiplied(cases.eventful(), 20_000).page())
    assert (tmp_path / "report.html").stat().st_size < 15e6
    assert all("Thinned" in note for note in page.locator(".panel .quiet").all_text_contents())
    assert page.locator("*").count() < 10_000
    sort_by(page, "Trial")
    page.click("#last")
    assert page.text_content("#range") == "19,976 to 20,000 of 20,000"
    assert column(page, "Trial")[-1] == "20000"


def test_a_live_page_keeps_the_readers_place_through_changes_and_an_outage(page):
    whole = cases.two_objectives()
    source = Source(cases.empty())
    page.clock.install()

    with serving(source) as server:
        visit(page, server.url)
        source.case = whole._replace(trials=whole.trials[:8])
        after_the_next_poll(page, "#timeline .barlayer .point")
        sort_by(page, "Trial")
        sort_by(page, "Trial")
        unzoomed = page.evaluate(RANGE)
        area = page.locator("#progress-0 .nsewdrag")
        area.hover(position={"x": 40, "y": 30})
        box = area.bounding_box()
        page.mouse.down()
        page.mouse.move(box["x"] + 200, box["y"] + 120, steps=2)
        page.mouse.up()
        zoomed = page.evaluate(RANGE)
        assert zoomed != unzoomed

        source.error = ConnectionError("the <b>cluster</b> is away")
        assert "the <b>cluster</b> is away" in after_the_next_poll(page, "#problem").text_content()
        assert len(column(page, "Trial")) == 8

        source.case, source.error = whole, None
        after_the_next_poll(page, "#timeline .barlayer .point >> nth=11")
        assert page.locator("#problem").is_hidden()
        assert column(page, "Trial") == [str(number) for number in range(12, 0, -1)]
        assert page.evaluate(RANGE) == zoomed
        assert all(url.startswith(server.url) for url in page.requests)
    assert "still running?" in after_the_next_poll(page, "#problem").text_content()
    page.errors = [error for error in page.errors if "net::ERR_" not in error]


def test_a_search_finds_exactly_its_trials_in_the_table_and_in_every_plot(page, show):
    case = cases.multiplied(cases.lookalikes(), 3000)
    show(case.page())
    points = {t.spec.number: t.spec.parameters | {"n": t.spec.number} for t in case.trials}
    pruned = {trial.spec.number for trial in case.trials if trial.status.phase == "Pruned"}
    searches = {
        "batch_size=32": lambda p: p["batch_size"] == 32,
        "adam": lambda p: p["optimizer"] == "adam",
        "ADAM sgd": lambda p: p["optimizer"] != "adamw",
        "lr<1e-3": lambda p: p["lr"] < 1e-3,
        "lr >= 0.01 optimizer!=sgd": lambda p: p["lr"] >= 0.01 and p["optimizer"] != "sgd",
        f"lr={points[5]['lr']}": lambda p: p["n"] == 5,
        f'model="{cases.MODELS[1]}"': lambda p: p["model"] == cases.MODELS[1],
        "pruned layers>2": lambda p: p["n"] in pruned and p["layers"] > 2,
        "exp-12": lambda p: p["n"] == 12,
    }
    # In one go, so that the plots are drawn only for the last.
    search = """texts => texts.map(text => {
        byId("search").value = text;
        byId("search").dispatchEvent(new Event("input"));
        return [table.matching.map(row => row[0]), byId("found").textContent];
    })"""
    *found, (_, typo), (_, word) = page.evaluate(search, [*searches, "rl<1", "lr<small"])
    for (text, test), (numbers, _) in zip(searches.items(), found, strict=True):
        assert sorted(numbers) == [n for n, point in points.items() if test(point)] != [], text
    assert "No column is named rl" in typo
    assert "small is not a number" in word

    # Thinning had left these out of most plots.
    page.fill("#search", "exp-1234 exp-2345")
    assert sorted(column(page, "Trial")) == ["1234", "2345"]
    for key in ("progress-0", "curves", "parallel", "timeline"):
        assert set.union(*plotted(page, key).values()) == {1234, 2345}
    page.locator("#progress-0 .point").last.click(force=True)
    assert page.text_content("dialog[open] h2").split()[0] in ("exp-1234", "exp-2345")


def test_words_of_different_choices_must_all_hold_and_may_be_parts_of_values(page, show):
    case = cases.sizes()
    show(case.page())
    for text, test in {
        "2 12": lambda p: (p["batch"], p["width"]) == (2, 12),
        "4 8": lambda p: (p["batch"], p["width"]) == (4, 8),
        "2 4": lambda p: p["batch"] != 8,
        "70b": lambda p: "70B" in p["model"],
        "model=7b": lambda p: p["model"] == "org/other7b",
        "70b 1.7b 12": lambda p: "llama" in p["model"] and p["width"] == 12,
    }.items():
        page.fill("#search", text)
        wanted = [trial.spec.number for trial in case.trials if test(trial.spec.parameters)]
        assert sorted(map(int, column(page, "Trial"))) == wanted != [], text

    numbers = [0.0, 1.0, 1e-5, -2.5e-7, 0.953125, 0.984375, 0.123455, 99999.5, 123456.0, 1e16, 1e-4]
    spelt = page.evaluate("all => all.map(n => [roundedText(n), floatText(n)])", numbers)
    assert spelt == [[format_value(number), repr(number)] for number in numbers]


def test_on_a_phone_values_are_exact_and_distinct_and_the_page_scrolls(page, show):
    page.set_viewport_size({"width": 390, "height": 800})
    case = cases.lookalikes()
    show(case.page())
    pruned = {trial.spec.number for trial in case.trials if trial.status.phase == "Pruned"}
    for key in ("progress-0", "curves", "parallel", "timeline"):
        assert plotted(page, key)["Pruned"] == pruned
    assert {"…base", "…large"} <= set(page.locator("#parallel .textpoint").all_text_contents())
    assert set(column(page, "model")) == {"…base", "…large"}

    exact = {f"{name}={value}" for name, value in case.experiment.status.best.parameters.items()}
    assert set(select(page, "#summary .chips").splitlines()) == exact
    page.locator("#progress-0 .point").last.tap(force=True)
    assert set(select(page, "dialog[open] .chips").splitlines()) == exact
    page.keyboard.press("Escape")

    before, unzoomed = page.evaluate("scrollY"), page.evaluate(RANGE)
    box = page.locator("#progress-0 .nsewdrag").bounding_box()
    touch = page.context.new_cdp_session(page)
    for step in range(5):
        finger = {"x": box["x"] + 50 + 4 * step, "y": box["y"] + box["height"] - 10 - 25 * step}
        kind = "touchMove" if step else "touchStart"
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("before => scrollY > before", arg=before)
    assert page.evaluate(RANGE) == unzoomed

    name = page.locator("#trials td").first
    left = name.bounding_box()["x"]
    assert page.locator("#trials .scroll").evaluate("box => (box.scrollLeft = 300, box.scrollLeft)")
    assert name.bounding_box()["x"] == left
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_experiments_and_chosen_trials_stand_side_by_side(page, show):
    one, other = cases.lookalikes(), cases.scheduled().renamed("other")
    show(Feed(lambda: one[:2], lambda: other[:2]).render())
    assert side_by_side(page, "#experiments .differs")["budget.trials"] == ["12", "9"]
    assert side_by_side(page, "#experiments .differs")["parameters.batch_size"] == [
        "type=Choice values=[32,320]",
        "\N{EN DASH}",
    ]
    failed = [sum(t.status.phase == "Failed" for t in case.trials) for case in (one, other)]
    assert side_by_side(page, "#experiments tr")["Failed"] == list(map(str, failed))
    winner = min((one, other), key=lambda case: case.experiment.status.best.value).experiment
    assert page.text_content("#experiments th:has(.pill)") == f"{winner.metadata.name} Winner"
    assert page.locator("#records .legendtext").count() == 2
    assert list(plotted(page, "chosen-0")) == [c.experiment.status.best.trial for c in (one, other)]

    page.click("#comparison [data-clear]")
    page.click("#tabs >> text=other")
    for number in (2, 5):
        page.get_by_role("checkbox", name=f"Compare other-{number}").check()
    a, b = (other.trials[number - 1] for number in (2, 5))
    differences = side_by_side(page, "#comparison .differs")
    assert list(map(float, differences["lr"])) == [t.spec.parameters["lr"] for t in (a, b)]
    assert "batch" not in differences
    assert "batch=32" in page.text_content("#comparison .chips")
    assert list(plotted(page, "chosen-0").values()) == [{2}, {5}]
    assert page.locator("dialog").is_hidden()


def test_a_halted_search_says_so_and_each_failed_trial_shows_its_own_error(page, show):
    case = cases.halted()
    show(case.page(cluster_flags=" --context far"))
    assert len(case.trials) < 12
    assert page.text_content("#summary .trials .figure") == f"{len(case.trials)} of 12"
    assert f"{12 - len(case.trials)} not started" in page.text_content("#summary")
    assert "kubectl --context far annotate" in page.text_content("#heading")
    assert select(page, "#failures .command").endswith(" --context far")
    for trial in case.trials[1:3]:
        page.click(f"#trials button[data-open={trial.metadata.name}]")
        error, log = page.locator("dialog mark"), page.locator("dialog .log")
        assert str(trial.spec.parameters["lr"]) in error.text_content()
        assert log.evaluate("log => log.scrollTop") > 0
        assert (
            0 < error.bounding_box()["y"] - log.bounding_box()["y"] < log.bounding_box()["height"]
        )
        page.click("dialog [data-close]")


def test_a_live_page_keeps_selection_focus_and_scroll_until_its_experiment_is_gone(page):
    failing, fine = cases.halted(), cases.scheduled()
    source = Source(failing._replace(trials=failing.trials[:3]))
    page.clock.install()
    with serving(source) as server:
        visit(page, server.url)
        log, button = page.locator("#failures .log"), page.locator("button[data-open=exp-2]")
        sort_by(page, "lr")
        log.evaluate("log => log.scrollTop = 55")
        button.focus()
        selected = select(page, "[data-key=exp-2] .message")
        place = page.locator("#trials").bounding_box()["y"]

        # The first results come, with new plots, columns and rows, and more failures.
        more = cases.multiplied(fine, 60).trials[len(failing.trials) :]
        source.case = fine._replace(trials=failing.trials + more)
        after_the_next_poll(page, "#summary .found")
        assert page.locator("#trials").bounding_box()["y"] == pytest.approx(place, abs=1)
        assert page.evaluate("`${getSelection()}`").strip() == selected
        assert button.evaluate("button => button === document.activeElement")
        assert log.evaluate("log => log.scrollTop") == 55
        assert page.text_content("th[aria-sort]") == "lr"

        source.error = Deleted()
        after_the_next_poll(page, "#heading >> text=was deleted")
        assert page.text_content("#heading .pill") == "Deleted"
        assert page.text_content("#problem") == "exp was deleted."

        anew = failing.experiment.but(metadata=failing.experiment.metadata.but(uid="new"))
        source.case, source.error = failing._replace(experiment=anew), None
        after_the_next_poll(page, "#heading >> text=was replaced")
        assert page.text_content("#heading .pill") == "Halted"
