"""A project from Python: its verbs, its pipeline and its results as frames."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial, update_wrapper
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

import aerotrait
from aerotrait.core.errors import AerotraitError, suggestion
from aerotrait.core.files import read_json
from aerotrait.core.tables import read_output, read_parquet
from aerotrait.datasets.flight_features import stored_features
from aerotrait.datasets.trial import load_trial
from aerotrait.field.plots.layer import excluded_ids, has_shapes
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.pipeline.planner import Planner
from aerotrait.pipeline.selecting.workbooks import DECIDED, ESTIMATED
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.base import as_list
from aerotrait.settings.schema.root import Params

Names = Sequence[str] | str | None


def _verb(name: str) -> Any:
    def bound(self: "Project") -> Callable[..., Any]:
        function = getattr(aerotrait, name)
        return update_wrapper(partial(function, project=self.root), function)

    return property(bound, doc=f"`aerotrait.{name}`, on this project.")


class Project:
    """A project, from whichever folder Python runs in.

    Use it in a notebook or script to run the pipeline and to get its results as frames. They are
    those of the last run, so run again after changing params.yaml or a file. `add`, `check`,
    `export`, `export_model`, `indices`, `models`, `promote`, `results`, `score`, `serve`,
    `suggest` and `ui` are the functions of those names, on this project.

    Parameters
    ----------
    path : path
        The folder that holds params.yaml.

    Examples
    --------
    >>> project = aerotrait.Project("nursery")
    >>> list(project.params.flights)
    ['march']
    >>> project.check(pictures=False).problems
    []
    """

    add, check, indices = _verb("add"), _verb("check"), _verb("indices")
    results, score, suggest = _verb("results"), _verb("score"), _verb("suggest")
    models, promote = _verb("models"), _verb("promote")
    export, export_model = _verb("export"), _verb("export_model")
    serve, ui = _verb("serve"), _verb("ui")

    def __init__(self, path: Path | str = ".") -> None:
        self.root = Path(path).expanduser().resolve()
        self._folder = ProjectFolder(self.root)
        self._folder.require()

    def __repr__(self) -> str:
        return f"Project({str(self.root)!r})"

    @property
    def params(self) -> Params:
        """The settings in params.yaml as they are now, with `defaults` filled in."""
        return self._folder.params()

    def run(self, stages: Names = None, *, quiet: bool = False, verbose: bool = False) -> None:
        """Bring the results up to date, as `aerotrait run` does. Only what changed is done again.

        Parameters
        ----------
        stages : str or list of str, optional
            Stop after these stages, such as "extract" or "train@height".
        quiet : bool
            Print nothing. A stage that fails raises `AerotraitError` either way.
        verbose : bool
            Print each stage's notes, besides its warnings.

        Examples
        --------
        >>> aerotrait.Project("nursery").run("prepare", quiet=True)
        """
        aerotrait.run(stages, quiet=quiet, verbose=verbose, project=self.root)

    def plots(self, maps: Names = None) -> gpd.GeoDataFrame:
        """Every plot with its values, to draw or to analyse further.

        Parameters
        ----------
        maps : str or list of str, optional
            Entries of `maps` in params.yaml; all by default.

        Returns
        -------
        GeoDataFrame
            A row for each map, flight and plot: `map`, the columns of plots.csv and any outline.
            A project without maps gives each trial's plots with their tags.

        Examples
        --------
        >>> plots = aerotrait.Project("nursery").plots()
        >>> bool(plots["spad"].between(plots["spad_lower"], plots["spad_upper"]).all())
        True
        """
        params = self.params
        if params.maps or maps:
            layers = [
                gpd.read_file(file, layer=layer).assign(map=name)
                for name in _chosen("map", maps, params.maps)
                for file in [self._result(paths.MAPS / name / "plots.gpkg")]
                for layer in gpd.list_layers(file)["name"]
            ]
        else:
            planner = Planner(self._folder, params)
            names = _chosen("trial", None, params.trials)
            trials = (load_trial(self._folder, planner.trial(name)) for name in names)
            layers = [trial.plots.reset_index().assign(trial=trial.name) for trial in trials]
        crs = next((own.crs for own in layers if has_shapes(own)), None)
        layers = [
            own if has_shapes(own) else own.set_crs(crs, allow_override=True) for own in layers
        ]
        if any((own.crs is None) != (crs is None) for own in layers):
            raise AerotraitError("Only some trials have a coordinate system. Ask map by map.")
        return _stacked((own.to_crs(crs) if crs else own for own in layers), "map", "trial")

    def features(self, flights: Names = None) -> pd.DataFrame:
        """What was extracted from the mosaics, for plots or models of your own.

        Parameters
        ----------
        flights : str or list of str, optional
            Flights in params.yaml, or trials for all of theirs; all by default.

        Returns
        -------
        DataFrame
            A row for each flight and plot: `trial`, `flight`, `date`, `plot_id` and the features.
            A season model takes it as it is, and reads its `sown`, `trial_plots` and `excluded`.

        Examples
        --------
        >>> features = aerotrait.Project("nursery").features("march")
        >>> list(features.columns[:4]), "vi_ndvi_mean" in features
        (['trial', 'flight', 'date', 'plot_id'], True)
        """
        flown, tables = self.params.flights, []
        named = flights and self.params.select_flights(as_list(flights))
        for name in _chosen("flight", named, flown):
            self._result(paths.FEATURES / f"{name}.parquet")
            own = {"trial": flown[name].trial, "date": pd.Timestamp(flown[name].date)}
            table = stored_features(self._folder, name).copy().reset_index()
            trial = self.params.trials[flown[name].trial]
            if exclusions := list(filter(None, (trial.exclude, flown[name].exclude))):
                ids = set().union(*(excluded_ids(trial.plots, each) for each in exclusions))
                table["excluded"] = table["plot_id"].isin(ids)
            tables.append(table.assign(flight=name, **own))
        return _stacked(tables, "trial", "flight", "date")

    def accuracies(self) -> pd.DataFrame:
        """How well each experiment's latest model predicts plots that it never saw.

        Returns
        -------
        DataFrame
            A row for each experiment, with the scores under `nested` in its metrics.json. They
            are those of `version`. Maps use `champion`, which may be an earlier one, or none.

        Examples
        --------
        >>> scores = aerotrait.Project("nursery").accuracies().set_index("experiment")
        >>> scores.loc["spad", ["trait", "validation"]].tolist()
        ['spad', 'spatial']
        >>> bool(scores.loc["spad", "has_skill"])
        True
        """
        standings, rows = read_json(self._result(paths.STANDING)), []
        for name in _chosen("experiment", None, self.params.experiments):
            metrics = Metrics.read(self._result(paths.EXPERIMENTS / name))
            aliases = standings.get(name, {}).get("aliases", {})
            row = {"version": aliases.get("challenger"), "champion": aliases.get("champion")}
            about = {key: metrics[key] for key in ("trait", "unit", "validation", "n_plots")}
            rows.append({"experiment": name, **row, **about, **metrics.nested})
            rows[-1]["simulated"] = metrics.simulated
        return pd.DataFrame(rows).astype({"version": "Int64", "champion": "Int64"})

    def varieties(self, selections: Names = None) -> pd.DataFrame:
        """Each variety's estimate for each trait, with its interval and rank.

        Parameters
        ----------
        selections : str or list of str, optional
            Entries of `selections` in params.yaml; all by default.

        Returns
        -------
        DataFrame
            `selection` and the columns of varieties.csv. A project without selections gives each
            trial's own analysis, with `trial` in its place.

        Examples
        --------
        >>> varieties = aerotrait.Project("nursery").varieties()
        >>> best = varieties.query("trait == 'spad'").iloc[0]
        >>> int(best["rank"]), bool(best["lower"] < best["estimate"] < best["upper"])
        (1, True)
        """
        params = self.params
        if params.selections or selections:
            return self._of_selections(selections, ESTIMATED)
        files = {
            name: file
            for name in params.trials
            if (file := self._result(paths.TRIALS / name) / "varieties.csv").exists()
        }
        if not files:
            raise AerotraitError(
                "No trial has varieties to compare. Name their column, as `tags: {variety: "
                "COLUMN}` under the trial's `plots`, and run again."
            )
        text = ("variety", "trait")
        return _stacked((read_output(f, text).assign(trial=n) for n, f in files.items()), "trial")

    def selection(self, selections: Names = None) -> pd.DataFrame:
        """The list to decide from: the varieties in order, and which of them go on.

        Parameters
        ----------
        selections : str or list of str, optional
            Entries of `selections` in params.yaml; all by default.

        Returns
        -------
        DataFrame
            `selection` and the columns of selection.csv.

        Examples
        --------
        >>> chosen = aerotrait.Project("nursery").selection().query("selected")
        >>> bool(chosen["rank"].is_monotonic_increasing)
        True
        """
        return self._of_selections(selections, DECIDED)

    def _of_selections(self, names: Names, file: Path) -> pd.DataFrame:
        tables = []
        for name in _chosen("selection", names, self.params.selections):
            table = read_parquet(self._result(paths.SELECTIONS / name / file))
            if read_json(self._result(paths.SELECTIONS / name / paths.SUMMARY))["simulated"]:
                table["simulated"] = True
            tables.append(table.assign(selection=name))
        return _stacked(tables, "selection")

    def _result(self, inside: Path) -> Path:
        if not (path := self._folder / inside).exists():
            raise AerotraitError(f"{path} is not there yet. Call the project's `run()` first.")
        return path


def _chosen(kind: str, names: Names, known: Collection[str]) -> list[str]:
    for name in (name for name in as_list(names) or () if name not in known):
        raise AerotraitError(f'{paths.PARAMS} has no {kind} "{name}". {suggestion(name, known)}')
    if not known:
        raise AerotraitError(f"{paths.PARAMS} has no {kind}s. Add one, and run again.")
    return list(as_list(names) or known)


def _stacked(tables: Iterable[pd.DataFrame], *first: str) -> pd.DataFrame:
    table = pd.concat(tables, ignore_index=True)
    return table[list(dict.fromkeys([*(name for name in first if name in table), *table]))]
