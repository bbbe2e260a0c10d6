"""What outputs/trials holds: every trait's variety estimates, and the flights' own curves."""

import datetime as dt
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.core.rules import is_few
from aerotrait.datasets.field_layout import nameless_lines, with_varieties
from aerotrait.datasets.flight_features import feature_columns, stored_features
from aerotrait.datasets.trial import Trial, load_trial
from aerotrait.features.season.curves import season_traits
from aerotrait.features.season.lining import odd_lines
from aerotrait.features.season.odd_flights import odd_flights
from aerotrait.features.table_names import STAND_INS
from aerotrait.field.records.matching import each_visit
from aerotrait.pipeline.selecting.tracked import log_tables
from aerotrait.pipeline.selecting.workbooks import estimate_tables, write_tables
from aerotrait.settings import paths
from aerotrait.settings.feature_names import FeatureName
from aerotrait.settings.plans import AnalysisPlan, Survey
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.selections import FLOWN_TRAITS, Selection
from aerotrait.tracking.origin import now_ms
from aerotrait.varieties.analysis import Analysis, Visit, analyse_traits
from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.results.frames import VarietyTables
from aerotrait.varieties.results.wording import caution_lines, trial_lines

_MINOR = ("median", "min", "max", "p10", "p25", "p75")
_KEYS = ["trait", "date", "day"]
_SHOWN = {
    "curves": ["variety", "estimate", "standard_error", "blue"],
    "dates": ["plots_measured", "mean", "heritability", "cv_percent", "note"],
}
Flown = Mapping[dt.date, pd.DataFrame]


def write_trial(project: ProjectFolder, plan: AnalysisPlan, folder: Path) -> dict[str, Any]:
    """Write the trial's files, and give its summary."""
    started_ms, trial = now_ms(), load_trial(project, plan.trial)
    cautions = list(nameless_lines(trial.name, trial.plots, trial.excluded()))
    if (layout := with_varieties(trial.layout, trial.excluded())) is None:
        return {"lines": [], "cautions": cautions, "absent": f"{trial.name} has only one variety."}
    if trial.settings.has_stand_in_sowing:
        cautions.append(
            f"The sowing date of {trial.name} is unknown, so its days after sowing count from "
            f"{trial.settings.sown}. `aerotrait add --trial {trial.name} --sown DATE` mends that."
        )
    flown, odd = _flown(plan, trial, layout)
    cautions += odd_lines(odd)
    curves = _curves(flown, trial.settings.sown)
    season = season_traits(curves).drop(columns=list(trial.traits), errors="ignore")
    visits = dict(_measured(trial, layout, flown)) | {str(n): [Visit(v)] for n, v in season.items()}
    trust = trial.settings.trust
    analysis, skipped = analyse_traits(plan.name, layout, visits.items(), trust, plan.seed)
    for trait in (trait for trait in skipped if trait in trial.traits):
        cautions.append(f"{trait} is not analysed in {plan.name}. {skipped[trait]}")
    analysis.write(folder / paths.ANALYSIS)
    found = VarietyTables(analysis, trial.traits, Selection(), plan.seed)
    tables = estimate_tables(found) if analysis else {}
    if curves:
        tables |= _by_date(layout, curves, trial.settings.sown or min(flown), plan.seed)
        tables["season"] = _with_variety(season, layout)
    written = write_tables(tables, folder, plan.simulated)
    lines = list(trial_lines(found, trial.traits)) if analysis else []
    if "dates" in written:
        lines += _draw(written["curves"], written["dates"], plan, folder)
    if analysis:
        cautions += caution_lines(found)
        name, survey = (
            f"trial {plan.name}",
            Survey(trials={plan.name: plan.trial}, flights=plan.flights),
        )
        log_tables(project, name, found.trials, folder, plan.simulated, survey, started_ms)
    return {"lines": lines, "cautions": cautions, "simulated": plan.simulated}


def _flown(plan: AnalysisPlan, trial: Trial, layout: Layout) -> tuple[Flown, dict[str, str]]:
    """Each date's main features, and the odd flights. Flights of one day are averaged."""
    seen = {}
    for name, flight in plan.flights.items():
        table = stored_features(trial.project, name)
        table = table[[column for column in feature_columns(table) if _is_main(column)]]
        table = table[~table.index.isin(trial.excluded(flight.exclude))]
        seen[name] = flight.date.toordinal(), table
    odd = odd_flights(seen)
    tables: dict[dt.date, list[pd.DataFrame]] = {}
    for name in (name for name in seen if name not in odd):
        tables.setdefault(plan.flights[name].date, []).append(seen[name][1])
    means = {day: pd.concat(tables[day]).groupby(level=0).mean() for day in sorted(tables)}
    return {day: own.reindex(layout.variety.index) for day, own in means.items()}, odd


def _is_main(column: str) -> bool:
    """A plot's other percentiles mostly repeat these, and elevation is the field's own."""
    name = FeatureName.parse(column)
    is_minor = name.family in ("bands", "vi", "rgb") and name.statistic in _MINOR
    return not is_minor and name.family != "elevation"


def _curves(flown: Flown, sown: dt.date | None) -> dict[str, pd.DataFrame]:
    """Plots × days for each trait. Days count from sowing, or else from the first flight."""
    curves = {}
    for name, own in FLOWN_TRAITS.items():
        choices = (own, *STAND_INS.get(name, ()))
        column = next((c for c in choices if any(c in table for table in flown.values())), own)
        days = {(d - (sown or min(flown))).days: t[column] for d, t in flown.items() if column in t}
        if not (curve := pd.DataFrame(days).dropna(axis=1, how="all")).empty:
            curves[name] = curve
    return {name: own for name, own in curves.items() if name != "gli" or "ndvi" not in curves}


def _measured(trial: Trial, layout: Layout, flown: Flown) -> Iterator[tuple[str, list[Visit]]]:
    plots, traits = layout.variety.index, trial.records.table["trait"].unique()
    covariates = Covariates.of(pd.concat(flown, axis=1)) if flown and len(traits) else None
    for trait in traits:
        records = each_visit(trial.measurements(trait), trial.is_repeated(trait))
        visits = (own.reindex(plots) for own in records)
        yield trait, [Visit(o["value"], o["source"], covariates, date=_day_of(o)) for o in visits]


def _day_of(records: pd.DataFrame) -> str:
    last = records["date"].max()
    return "" if pd.isna(last) else f"{last:%Y-%m-%d}"


def _by_date(
    layout: Layout, curves: Mapping[str, pd.DataFrame], start: dt.date, seed: int
) -> dict[str, pd.DataFrame]:
    """Each curve is analysed as a trial would be, with its dates for traits."""
    dates = {day: str(start + dt.timedelta(int(day))) for own in curves.values() for day in own}
    plots = pd.DataFrame({name: own.stack() for name, own in curves.items()})
    plots = plots.rename_axis(["plot_id", "day"]).sort_index().reset_index("day")
    plots.insert(0, "date", plots["day"].map(dates))
    tables, parts = {"plots": _with_variety(plots, layout)}, []
    for name, curve in curves.items():
        # The few plots that still have a value, as when a crop ripens, are no fair sample.
        fair = [(dates[d], [Visit(o)]) for d, o in curve.items() if not is_few(o.notna().mean())]
        parts.append(analyse_traits(name, layout, fair, True, seed)[0])
    if analysis := Analysis.joined(parts):
        rows = analysis.estimates.query("known").eval("standard_error = sqrt(variance)")
        days = {date: day for day, date in dates.items()}
        for name, table in {"curves": rows, "dates": analysis.summaries}.items():
            dated = table.assign(trait=table["trial"], date=table["trait"])
            tables[name] = dated.assign(day=dated["date"].map(days))[_KEYS + _SHOWN[name]]
    return tables


def _with_variety(table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    table = table.rename_axis("plot_id").reset_index()
    table.insert(1, "variety", table["plot_id"].map(layout.variety))
    return table


def _draw(curves: pd.DataFrame, dates: pd.DataFrame, plan: AnalysisPlan, folder: Path) -> list[str]:
    """Draw the season, and say when varieties showed best."""
    if dates["day"].nunique() > 1:
        from aerotrait.report.shelf import Shelf, drawn
        from aerotrait.report.style import Subject
        from aerotrait.report.variety_figures import season_figure

        own = plan.trial.trial
        start = own.sown if own.has_stand_in_sowing else "sowing"
        axis = f"days after {start if own.sown else 'the first flight'}"
        figure = partial(season_figure, curves, dates, Subject(plan.name, axis, plan.simulated))
        Shelf(folder).fill([drawn("season", figure)])
    known = dates.dropna(subset="heritability")
    best = known.loc[known.groupby("trait", sort=False)["heritability"].idxmax()]
    parts = [f"{row.trait} {row.heritability:.2f} on {row.date}" for row in best.itertuples()]
    return [f"Highest heritability from the air: {', '.join(parts)}."] if parts else []
