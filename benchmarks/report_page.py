"""The report of the demo with 10,000 simulated plots: its size, and how long each action takes.

python benchmarks/report_page.py FOLDER

The project is run only if FOLDER has no report yet.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from projects import editing

import aerotrait

DRAWN = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
READY = "body:has(#board[aria-busy=false]):has(#map[aria-busy=false])"
SIZE = {"rows": 100, "ranges": 100, "measured": 600, "resolution_m": 0.25}


def run_project(folder):
    aerotrait.init(folder, "breeding-trial")
    with editing(folder) as params:
        params["simulate"]["breeding-trial"] |= SIZE
        params["selections"]["advance"]["keep"] = 0.1
    aerotrait.Project(folder).run()


def page_steps(page, file):
    """What a reader does, each with the sign that the page has answered."""
    return {
        "Open": (lambda: page.goto(file.as_uri()), READY),
        "Then the chart": (lambda: None, "#heritability svg"),
        "Move a weight": (lambda: page.press("[type=range]", "ArrowRight"), "#tried"),
        "Sort by name": (lambda: page.click("th.name button"), "th.name[aria-sort]"),
        "Search": (lambda: page.fill("#search", "12"), "#shown:has-text('match')"),
        "Open a variety": (lambda: page.click(".variety"), ".panel[aria-busy=false]"),
    }


def use_page(file):
    """The CPU time of the page's process, with no graphics card."""
    print(f"{file.stat().st_size / 1e6:.1f} MB")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
        page.set_default_timeout(120_000)
        session, spent = page.context.new_cdp_session(page), 0
        session.send("Performance.enable")
        for name, (step, sign) in page_steps(page, file).items():
            step()
            page.wait_for_selector(sign)
            page.evaluate(DRAWN)
            metrics = session.send("Performance.getMetrics")["metrics"]
            now = next(own["value"] for own in metrics if own["name"] == "ProcessTime")
            print(f"{name}: {now - spent:.2f} CPU s")
            spent = now


if __name__ == "__main__":
    project = Path(sys.argv[1]).resolve()
    if not (report := project / "outputs/report.html").exists():
        run_project(project)
    use_page(report)
