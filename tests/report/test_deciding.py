"""The top of the page, for planted trials: verdicts, lists of plots, and the table in Chromium."""

import csv
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aerotrait.field.records.readings import UNUSED_COLUMNS
from aerotrait.report.boards import board_data
from aerotrait.report.choices import choice_of
from aerotrait.report.chores import plots_to_distrust, typing_errors
from aerotrait.report.page import Block, Page, render
from aerotrait.report.rankings import Ranking
from aerotrait.report.shelf import Picture
from aerotrait.report.verdicts import trait_verdicts
from aerotrait.settings.schema.selections import Selection
from aerotrait.settings.schema.traits import Trait
from aerotrait.varieties.analysis import Analysis, Visit, analyse_traits
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.results.frames import VarietyTables
from aerotrait.varieties.results.slips import MISTYPED

NAMES = [
    "=1+1",
    "</script><img src=x onerror=alert(1)>",
    'Émile; "é"',
    *(f"v{n}" for n in range(77)),
]
VARIETY = pd.Series(NAMES * 3, [str(n) for n in range(240)])
TRAITS = {"yield": Trait(unit="t/ha"), "height": Trait(better=80), "rust": Trait(better="lower")}
AIMS = {"yield": {"weight": 3}, "height": {"weight": 1}, "rust": {"weight": 1, "max": 5.8}}


def planted(trial="north", names=VARIETY, noise=(0.7, 0.7, 0.7)):
    """Varieties differ by 1 in each trait. v5 has no height, and v6 no record at all."""
    random, traits = np.random.default_rng(1), []
    for (trait, mean), sd in zip({"yield": 8, "height": 80, "rust": 5}.items(), noise, strict=True):
        values = mean + np.tile(random.normal(size=80), 3) + random.normal(0, sd, 240)
        lacking = names.isin(["v6", "v5"] if trait == "height" else ["v6"])
        traits.append((trait, [Visit(pd.Series(values, names.index).mask(lacking))]))
    return analyse_traits(trial, Layout(names), traits, True, 0)[0]


@pytest.fixture(scope="module")
def analysis():
    return planted()


def ranking_of(analysis, **weights):
    aims = {name: own | {"weight": weights.get(name, own["weight"])} for name, own in AIMS.items()}
    settings = Selection(traits=aims, checks=["v1", "v2"], keep=8)
    return Ranking("best", VarietyTables(analysis, TRAITS, settings), home=Path("best"))


def test_verdicts_follow_the_planted_noise_and_give_one_bound():
    # Three plots of noise s leave a variety a reliability of 1 / (1 + s² / 3): 0.92, 0.38, 0.02.
    found = VarietyTables(planted(noise=(0.5, 2.2, 12)), TRAITS, Selection())
    verdicts = trait_verdicts([], [Ranking("north", found)])
    assert [own.trust for own in verdicts] == ["trust", "rough", "distrust"]
    pattern = r"Trust it: a variety's value may be off by up to (\S+) t/ha \(9 times in 10\)\."
    bound = float(re.fullmatch(pattern, verdicts[0].sentence)[1])
    assert bound == pytest.approx(1.645 * (1 + 3 / 0.25) ** -0.5, rel=0.15)


def test_a_bound_that_rests_on_few_repeats_gives_no_odds():
    names = pd.Series([f"v{n % 80}" for n in range(92)])
    values = pd.Series(np.random.default_rng(0).normal(size=92) * 0.3 + np.arange(92) % 80 % 5)
    found = analyse_traits("t", Layout(names), [("yield", [Visit(values)])], True, 0)[0]
    (verdict,) = trait_verdicts([], [Ranking("t", VarietyTables(found, TRAITS, Selection()))])
    assert re.search(r"off by roughly \S+ t/ha\.$", verdict.sentence)


def test_a_mean_over_dates_is_called_so(analysis):
    dated = pd.concat(analysis.plots.assign(date=day) for day in ("2024-05-01", "2024-06-01"))
    for own, said in ((analysis, False), (replace(analysis, plots=dated), True)):
        assert ("mean of 2 dates" in trait_verdicts([], [ranking_of(own)])[0].basis) == said


def test_a_trait_of_several_trials_has_the_verdict_of_the_least_sure(analysis):
    trials = {"north": analysis, "south": planted("south", noise=(12, 12, 12))}
    # A trait may have the name of a selection's column, where there is no selection.
    named = {
        n: Analysis(*(t.replace({"trait": {"rust": "rank"}}) for t in vars(own).values()))
        for n, own in trials.items()
    }
    rankings = [Ranking(n, VarietyTables(own, {}, Selection())) for n, own in named.items()]
    verdicts = trait_verdicts([], rankings)
    assert [own.name for own in verdicts] == ["yield", "height", "rank"]
    assert all(own.trust != "trust" and "In south" in own.basis for own in verdicts)
    assert board_data(rankings[0].groups[0], {"north": VARIETY})["traits"][2]["name"] == "rank"


def test_a_typing_error_is_listed_once_with_its_cell_and_its_fate():
    gone = {"trial": "t", "plot_id": "4", "trait": "yield", "value": "850", "reason": MISTYPED}
    unused = pd.DataFrame([gone | {"source": "row 6"}] * 2, columns=["trial", *UNUSED_COLUMNS])
    odd = {"trial": "t", "plot_id": "3", "trait": "rust", "source": "row 5", "value": 9.0}
    odd = pd.DataFrame([odd | {"expected": 2.0, "left_out": False}])
    rows = typing_errors([odd, pd.DataFrame(), odd], unused, {"t": VARIETY}).rows
    assert rows.to_numpy().tolist() == [
        ["t", "4", "v1", "yield is 850, far from the other plots. It was left out (row 6)."],
        ["t", "3", "v0", "rust is 9, where about 2.00 is expected. It still counts (row 5)."],
    ]


def test_a_plot_that_a_flight_missed_is_distrusted_unless_most_were_missed():
    days = {"may": [0.3, 0.3, None], "june": [0.8, 0.7, 0.8], "july": [0.2, None, None]}
    seen = pd.DataFrame(days, ["0", "1", "2"]).stack().rename_axis(["plot_id", "date"])
    seen = seen.reset_index(name="ndvi").assign(variety="", day=1)
    rows = plots_to_distrust([], {"t": seen}, {"t": VARIETY[:3]}).rows
    assert rows[["plot_id", "why"]].to_numpy().tolist() == [["2", "It was not seen on may."]]


def test_figures_that_would_swell_the_page_are_named_instead():
    pictures = [Picture("x" * 4_000_000, "", "", f"{name}.png", 100) for name in "abcde"]
    blocks = [Block("first", pictures=pictures[:4]), Block("second", pictures=pictures[4:])]
    html = render(Page("", sections={"data": blocks}))
    assert len(html) < 15e6
    assert re.findall(r"Left out.*?(\w)\.png", html) == ["c", "d"]


def write_page(rankings, file, varieties):
    groups = [group for own in rankings for group in own.groups]
    choices = [choice_of(own, at) for at, own in enumerate(groups) if own.ranking.decides]
    data = {"boards": [board_data(own, varieties) for own in groups]}
    page = Page("", choices=choices, verdicts=trait_verdicts([], rankings), data=data)
    file.write_text(render(page), encoding="utf-8")
    return file


@pytest.fixture
def page(analysis, visit, tmp_path):
    file = write_page([ranking_of(analysis)], tmp_path / "report.html", {"north": VARIETY})
    return visit(file)


def downloaded(page, button="#download"):
    with page.expect_download() as saving:
        page.click(button)
    with Path(saving.value.path()).open(encoding="utf-8-sig", newline="") as file:
        return pd.DataFrame(csv.DictReader(file))


def names_shown(page):
    return page.locator("#ranking .variety .name").all_text_contents()


@pytest.mark.slow
def test_other_weights_rank_as_python_does_and_hide_the_saved_decisions(page, analysis):
    for weights in ({"yield": 0.4, "height": 2, "rust": 0}, {"yield": 0, "height": 1, "rust": 7}):
        for trait, weight in weights.items():
            page.get_by_role("spinbutton", name=f"Weight of {trait}").fill(str(weight))
        found, expected = downloaded(page), ranking_of(analysis, **weights).found.selection
        assert found["variety"].str.removeprefix("'").tolist() == expected["variety"].tolist()
        assert found["selected"].eq("true").tolist() == expected["selected"].tolist()
        numbers = found[["rank", "index"]].replace("", np.nan).to_numpy(float)
        assert numbers == pytest.approx(
            expected[["rank", "index"]].to_numpy(float, na_value=np.nan), abs=0.0051, nan_ok=True
        )
        said = page.inner_text("main") + " ".join(found)
        assert not re.search(
            "keep|borderline|are selected|chance of a place|could rank", said, re.I
        )
        assert (
            page.locator(".cut").evaluate("cut => cut.previousSibling.className") == "above variety"
        )
    page.click("#reset-weights")
    expected = ranking_of(analysis).found.selection
    assert downloaded(page)["decision"].tolist() == expected["decision"].tolist()
    assert page.inner_text(".choice h2 >> visible=true") == "8 of 78 varieties are selected"


@pytest.mark.slow
def test_a_trait_without_a_direction_is_turned_and_paper_has_all_the_selected(
    analysis, visit, tmp_path
):
    def ranked(rust):
        settings = Selection(traits={"yield": 1, "height": 0, "rust": rust}, keep=40)
        return Ranking("best", VarietyTables(analysis, {}, settings), home=Path("best"))

    saved = ranked(0)
    page = visit(write_page([saved], tmp_path / "r.html", {"north": VARIETY}))
    assert page.inner_text(".choice > .note") == "Selection best, on yield"
    assert page.inner_text("#ranking thead").count("is better") == 1
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert names_shown(page)[:40] == saved.found.selection["variety"][:40].tolist()
    page.get_by_role("spinbutton", name="Weight of rust").fill("2")
    page.get_by_label("Better rust").select_option("lower")
    expected = ranked({"weight": 2, "better": "lower"}).found.selection
    assert names_shown(page)[:20] == expected["variety"][:20].tolist()
    assert '"rust": {weight: 2, better: lower}' in page.inner_text("#tried")
    page.click("#reset-weights")
    page.get_by_label("Better yield").select_option("lower")
    assert page.is_visible("#tried")


@pytest.mark.slow
def test_the_chance_that_the_first_beats_the_tenth_is_that_of_draws(page, analysis):
    (decision,) = ranking_of(analysis).found.decisions
    first, tenth = decision.table.index[[0, 9]]
    random, lead = np.random.default_rng(0), 0
    merits = {"yield": lambda x: 3 * x, "height": lambda x: -abs(x - 80), "rust": lambda x: -x}
    for trait, own in decision.traits.items():
        pair = own.loc[[first, tenth]]
        drawn = random.normal(pair["estimate"], pair["contrast_variance"] ** 0.5, (50_000, 2))
        lead += merits[trait](drawn) @ [1, -1] / own["genetic_variance"].mean() ** 0.5
    said = re.search(
        r"that (.+) is truly better than (.+) on .* (\d+)%", page.inner_text("#comparison")
    )
    assert said.groups()[:2] == (first, tenth)
    assert int(said[3]) == pytest.approx(100 * np.mean(lead > 0), abs=1.5)


@pytest.mark.slow
def test_the_table_is_sorted_searched_and_saved_by_keyboard_with_text_as_text(page, analysis):
    assert {"v1", "v2"} <= set(names_shown(page)) and len(names_shown(page)) < 30
    rust = ranking_of(analysis).found.selection.set_index("variety")["rust"]
    page.get_by_role("button", name=re.compile("^rust")).focus()
    for first in (rust.idxmin(), rust.idxmax()):
        page.keyboard.press("Enter")
        assert names_shown(page)[0] == first
    page.locator(".folded button").first.press("Enter")
    assert page.evaluate("document.activeElement.textContent") == names_shown(page)[20]
    assert {"'=1+1", NAMES[1], NAMES[2]} <= set(downloaded(page)["variety"])
    for query, names in (("EMILE", NAMES[2:3]), ("<img", NAMES[1:2]), ("nothing", [])):
        page.fill("#search", query)
        assert names_shown(page) == names
    assert "No variety has that" in page.inner_text("#ranking")


@pytest.mark.slow
def test_trials_that_share_no_variety_are_ranked_apart(analysis, visit, tmp_path):
    varieties = {"north": VARIETY, "south": "s" + VARIETY}
    both = Analysis.joined([analysis, planted("south", varieties["south"])])
    unasked = Ranking("north", VarietyTables(analysis, TRAITS, Selection()))
    page = visit(write_page([ranking_of(both), unasked], tmp_path / "r.html", varieties))
    assert page.locator(".choice").count() == 2
    page.select_option("#choose-board", label="Selection best (south)")
    page.wait_for_selector("#board-note:has-text('south')")
    assert all(name.startswith("s") for name in names_shown(page))
    page.select_option("#choose-board", label="Trial north")
    page.select_option("#rank-by", "height")
    ranks = unasked.found.varieties.query("trait == 'height'")["variety"]
    assert names_shown(page)[:20] == ranks[:20].tolist()
    assert not page.locator(".cut, .pill").count() and page.is_hidden("#weights")


@pytest.mark.slow
@pytest.mark.xdist_group("varieties")
def test_a_variety_opens_its_plots_on_a_phone_and_on_paper(selected, visit):
    page = visit(selected / "outputs/report.html", phone=True)
    page.evaluate("document.addEventListener('select', (event) => { told = event.detail })")
    name = (chip := page.locator(".chip").first).inner_text()
    chip.press("Enter")
    panel = page.wait_for_selector(".panel[aria-busy=false]")
    rows = pd.read_csv(selected / "outputs/maps/march/plots.csv", dtype={"plot_id": str})
    own = rows[rows["variety"] == name].set_index("plot_id")
    assert sorted(page.evaluate("told.plots")) == sorted(own.index)
    predicted = [float(text) for text in re.findall(r"(\S+) predicted", panel.inner_text())]
    assert sorted(predicted) == pytest.approx(sorted(own["spad_value"]), abs=0.05)
    page.keyboard.press("Escape")
    assert page.is_hidden(".panel")

    asked = pd.read_csv(selected / "outputs/selections/best/to_measure.csv", dtype=str)
    listed = downloaded(page, "#plots_to_measure .download")
    assert set(asked["plot_id"]) <= set(listed["plot_id"])
    page.locator("#plots_to_measure li button").first.click()
    assert page.inner_text("#ranking .chosen .name") == listed["variety"][0]
    page.click("#to-ranking")
    assert page.inner_text("#ranking [aria-expanded=true]") == listed["variety"][0]
    assert page.locator("#trend canvas").count() == 3

    page.click("#unfold")
    page.evaluate("Promise.all([...document.images].map((image) => image.decode()))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    figures = page.locator(".pictures img[src^='data:image/svg']")
    assert min(figures.evaluate_all("all => all.map((own) => own.width / own.naturalWidth)")) > 0.98
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 695, "height": 900})
    assert page.is_visible(".cut") and page.is_hidden("#search")
    assert page.evaluate("document.documentElement.scrollWidth") <= 695
