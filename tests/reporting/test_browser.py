"""Pages in headless Chromium."""

import shutil
import time
from contextlib import contextmanager

import pytest

import erpo
from erpo.runs.files import write_rows

pytestmark = pytest.mark.services
FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
MARKUP = "</script></pre><script>document.title = 'ran'</script><img src=missing.png>"
PROGRAM = "def f(values):\n" + "    total = sum(v * v for v in values if v % 2 == 0) < 10\n" * 10


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def tab(browser):
    """Gives a page to open files in, and then checks that it had no error and asked for nothing."""

    @contextmanager
    def watched(width=1280):
        # Narrow, it goes without its content security policy, which must not be what saves it.
        page = browser.new_page(viewport={"width": width, "height": 900}, bypass_csp=width < 1280)
        page.set_default_timeout(180_000)  # For a busy machine.
        faults = []
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))
        yield page
        page.close()
        assert faults == []

    return watched


def check_wide_and_narrow(tab, path):
    for width in (1280, 360):
        with tab(width) as page:
            page.goto(path.resolve().as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            assert page.locator("script").count() == 0
            assert any(f"# {MARKUP}" in text for text in page.locator("pre").all_text_contents())
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_comparison_keeps_text_as_text_and_fits_the_window(runs, tab):
    given = {"text": f"# {MARKUP}{'x' * 300}", "source": "<img src=missing.png>", "model": MARKUP}
    folders = [
        runs.adapt(method, runs.random(6), runs.random(6, 1, 1), method=method, **given)
        for method in ("erpo", MARKUP)
    ]
    check_wide_and_narrow(tab, erpo.report(*folders)["page"])


def test_so_do_the_picks(tmp_path, tab):
    problems, samples = tmp_path / "problems.jsonl", tmp_path / "samples.jsonl"
    examples = [{"input": "1\n", "output": MARKUP}]
    write_rows(problems, [{"task_id": MARKUP, "prompt": MARKUP, "examples": examples}])
    write_rows(samples, [{"task_id": MARKUP, "solution": f"print({MARKUP!r})  # {MARKUP}"}] * 2)
    erpo.solve(problems, samples=samples, out=tmp_path / "run", workers=1)
    check_wide_and_narrow(tab, tmp_path / "run/report.html")


def test_problems_can_be_filtered_and_opened(runs, tab):
    run = runs.adapt("run", ["wwww", "Pwww", "wwPw"], ["wweP", "PPPw", "wwww"])
    with tab() as page:
        page.goto(erpo.report(run)["page"].resolve().as_uri())
        for choice, tasks in {"all": ["t1", "t0", "t2"], "lost": ["t2"], "gained": ["t0"]}.items():
            page.get_by_label(choice, exact=True).check()
            shown = page.locator(".problem > summary:visible").all_text_contents()
            assert [text.split()[0] for text in shown] == tasks
        page.locator(".problem > summary:visible").click()
        programs = page.locator(".problem pre:visible").all_text_contents()
        assert programs == ["Task 0.", "# w0", "# w1", "# w2", "# w0", "# P3", "# w1"]


def test_a_thousand_problems_open_in_two_seconds(runs, tab):
    """Five arms of 16 distinct programs. The renderer's processor time, whatever the load."""
    methods = ["erpo", "grpo-pcr", "nsr-pcr", "grpo-public"]
    folders = [
        runs.adapt(name, runs.random(1000), runs.random(1000, 1, seed), method=name, text=PROGRAM)
        for seed, name in enumerate(methods, 1)
    ]
    address = erpo.report(*folders)["page"].resolve().as_uri()
    with tab() as page:
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")
        started = time.perf_counter()
        page.goto(address)
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        waited = time.perf_counter() - started
        metrics = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
        print(f"Opened in {waited:.2f} s, with {metrics['ProcessTime']:.2f} s in the renderer")
        assert 0 < metrics["ProcessTime"] < 2
        assert page.locator(".problem").count() == 1000
