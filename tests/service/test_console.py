"""The console, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from nextbest import examples
from tests.postgres import absent
from tests.service.running import KEY, Project

MARKUP = "<script>document.body.remove()</script><b>bold</b>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or absent("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(params=[1200, 360], ids=["desk", "phone"])
def page(request, browser, plain):
    """A signed-in page, which must raise no error, fit its width and call no other address."""
    page, faults = browser.new_page(viewport={"width": request.param, "height": 800}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda call: plain.url in call.url or faults.append(call.url))
    page.goto(plain.url)
    page.get_by_label("Admin key").fill(KEY)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Projects")
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= request.param
    assert (faults, page.locator("main b, main script").count()) == ([], 0)
    page.close()


def create(page, server, kind, **fields):
    name = f"{kind}-{len(server.http.get('/v1/projects').json())}"
    page.get_by_role("link", name="New project").click()
    page.get_by_label("Name").fill(name)
    page.get_by_label("Kind").select_option(kind)
    if file := fields.pop("file", None):
        page.get_by_label("Start from").select_option("file")
        page.locator("[name=file]").set_input_files(file)
    for field, text in fields.items():
        page.locator(f"[name={field}]").fill(text)
    page.get_by_role("button", name="Create project").click()
    expect(page.locator("h1")).to_have_text(name)
    expect(page.get_by_label("Code")).to_contain_text(f'"{name}"')
    return Project(server, name)


def test_a_diagnosis_by_keyboard(page, plain):
    project = create(page, plain, "diagnosis", file=examples.path("printer"))
    expect(page.get_by_text("Why this question")).to_be_visible()
    for key, number in (("?", 2), ("u", 1), ("2", 2)):
        page.keyboard.press(key)
        expect(page.get_by_text(f"Question {number}", exact=True)).to_be_visible()
    while not page.get_by_text("What was it really?").count():
        answers = page.locator("li.row").count()
        page.keyboard.press("Tab"), page.keyboard.press("Enter")
        expect(page.locator("li.row")).to_have_count(answers + 1)
    expect(page.get_by_text("Leading causes")).to_be_visible()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("The model has learned")).to_be_visible()
    assert project.get()["result"]["solved"] == 1


def test_a_diagnosis_from_the_form_keeps_text_as_text(page, plain):
    causes = f"'{MARKUP}': {{answers: {{q: yes}}}}, other: {{answers: {{q: no}}}}"
    create(
        page,
        plain,
        "diagnosis",
        yaml=f"questions: {{q: {{text: '{MARKUP}'}}}}\ncauses: {{{causes}}}",
    )
    expect(page.locator(".headline")).to_have_text(MARKUP)


def test_the_starter_model_works(page, plain):
    create(page, plain, "diagnosis")
    expect(page.get_by_text("Question 1")).to_be_visible()


def test_an_experiment(page, plain):
    project = create(page, plain, "experiment", arms=f"old\n{MARKUP}")
    expect(page.get_by_text("No outcomes are counted yet.")).to_be_visible()
    figures = {"visitors": {"old": 4_000, MARKUP: 4_000}, "sums": {"old": 160, MARKUP: 400}}
    project.post("periods", period="day 1", **figures)
    expect(page.locator(".headline")).to_contain_text(f"8,000 visitors: {MARKUP} is the best")
    expect(page.get_by_role("img", name="Shares over time")).to_be_visible()
    expect(page.get_by_role("cell", name="reference")).to_be_visible()


def test_an_experiment_table_takes_options_and_shows_notes(page, plain, tmp_path):
    path = tmp_path / "test.csv"
    path.write_text("arm,sessions,orders\nold,900,40\nnew,880,45\n(not set),30,9\n")
    page.get_by_role("link", name="New project").click()
    page.get_by_label("Name").fill(name := f"table-{page.viewport_size['width']}")
    page.get_by_label("Kind").select_option("experiment")
    page.get_by_label("Start from").select_option("file")
    page.locator("[name=file]").set_input_files(path)
    page.get_by_text("Table options").click()
    page.locator("[name=independent]").select_option("true")
    page.get_by_role("button", name="Create project").click()
    expect(page.get_by_text("(not set)")).to_be_visible()
    page.get_by_role("link", name="Open the project").click()
    expect(page.locator("h1")).to_have_text(name)
    assert Project(plain, name).get()["result"]["visitors"] == 1_780


def test_a_bandit_and_its_keys(page, plain):
    project = create(page, plain, "bandit", actions=f"=1+1\n{MARKUP}")
    page.get_by_text("Client keys").click()
    page.get_by_role("button", name="Make a key").click()
    key = {"authorization": f"Bearer {page.locator('[role=status] pre').inner_text()}"}
    for _ in range(6):  # The form takes no seed, and half as many leave some seeds unsure.
        served = project.call("POST", "/ask-batch", {"requests": [{}] * 900}, headers=key)
        tells = [{"id": s["id"], "outcome": s["action"] == MARKUP} for s in served["results"]]
        project.post("tell-batch", requests=tells)
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("button", name="Revoke")).to_have_count(0)
    project.call("POST", "/ask", {}, 401, headers=key)
    page.reload()
    expect(page.get_by_text("Better than random.")).to_be_visible()
    expect(page.get_by_role("img", name="Reward over time")).to_be_visible()
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()


def test_a_front_page(page, plain, tmp_path):
    lines = examples.path("articles-simulated").read_text() + f"x1,{MARKUP},,,,,\nx2,,text,,,,\n"
    (tmp_path / "articles.csv").write_text(lines)
    project = create(page, plain, "front-page", file=tmp_path / "articles.csv")
    expect(page.get_by_role("status").first).to_contain_text("title")
    page.get_by_role("button", name="Show a page").click()
    page.locator(".choices button").nth(1).click()
    expect(page.locator(".choices [aria-pressed=true]")).to_have_count(1)
    page.get_by_role("button", name="Next reader").click()
    expect(page.locator(".choices [aria-pressed=true]")).to_have_count(0)
    before = project.get()["result"]
    assert before["clicks_by_position"][:2] == [0, 1]
    page.get_by_role("group", name="Sections for").first.get_by_role("button").first.click()
    expect(page.get_by_text(f"{before['labels'] + 1} labels")).to_be_visible()


def test_an_experiment_leads_with_its_lift_until_the_split_is_wrong(page, plain):
    project = create(page, plain, "experiment", arms="Control\nnew")
    visitors, sums = {"Control": 4_000, "new": 4_000}, {"Control": 400, "new": 600}
    project.post("periods", period="day 1", visitors=visitors, sums=sums)
    assert project.get()["result"]["lift"]["relative_lift"] == pytest.approx(0.5)
    expect(page.locator(".tile").first).to_contain_text("Lift of new over Control+5 points")
    expect(page.locator(".tile").nth(1)).to_contain_text("Relative lift+50%")
    project.post("periods", period="day 2", visitors=visitors | {"new": 3_000}, sums=sums)
    expect(page.locator(".headline")).to_contain_text("sample ratio mismatch")
    expect(page.get_by_text("Relative lift")).to_have_count(0)
