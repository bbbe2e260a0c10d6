"""Finding typing errors: values that their trial, variety, neighbours and covariates all belie."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, suggestion
from aerotrait.core.threads import on_one_thread
from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.equations import ERROR, VARIETY
from aerotrait.varieties.filling import learn
from aerotrait.varieties.one_trial import NothingToCompare, TrialModel
from aerotrait.varieties.wrong_order import better_order

FEWEST_TO_SCREEN = 10
# In standard deviations of a plot's prediction from all the others.
_DOUBTFUL, _GROSS, _ABSURD, _ABSURD_ALONE = 4, 5, 10, 25
_FITS_AFTER_SHIFT = 3
# Of the variance. A few replicates that agree by chance would make every other plot look odd.
_LEAST_ERROR = 0.2
# More values than this share are a tail of the trait, and not slips.
_MOST_SLIPS, _FEW = 0.2, 0.03
_PASSES = 2
_NEARLY_ALL = 0.8
# A trait with this share of its values on its lowest or highest is a score, or has a bound.
_PILED = 0.25
_BEYOND_A_SCORE = 20
Trust = bool | Collection[str]
"""The plots whose records are right however odd, or True for all of them and their order."""


def require_trusted(trust: Trust, plots: Collection[str]) -> None:
    for plot in () if isinstance(trust, bool) else set(trust) - set(plots):
        raise AerotraitError(f'`trust` names no plot "{plot}". {suggestion(plot, plots)}')


def screen(
    model: TrialModel, sources: pd.Series, covariates: Covariates | None, trust: Trust, trait: str
) -> pd.DataFrame:
    """The odd records. Records that belong on other plots are an error."""
    places, doubted = model.layout.places, trust is not True
    if covariates and doubted and (order := better_order(places, model.values, covariates)):
        raise AerotraitError(
            f"The records of {trait} seem to be joined to the wrong plots. The features agree far "
            f"better with {order}. Check where the plots' numbering starts and whether it is "
            "serpentine, in the plot layer and in the field book. If both are right, set "
            "`trust: true` for the trial."
        )
    return odd_records(model, sources, covariates, trust)


@on_one_thread()
def odd_records(
    model: TrialModel, sources: pd.Series, covariates: Covariates | None, trust: Trust = False
) -> pd.DataFrame:
    """The odd values by position, with their `source`, and whether each is to be `left_out`.

    That is a value far from what is expected, which either fits once its decimal point is moved or
    is absurd. Without covariates, it also has to stand apart from every other value. Those that
    the user vouches for in `trust` are not listed.
    """
    layout, numbers, known = model.layout, model.values, model.measured
    apart, named = stands_apart(numbers), (layout.variety != "").to_numpy()
    # A variety, treatment or field that stands apart in nearly all its plots is like that.
    fields = [] if layout.places is None else [layout.places["field"].to_numpy()]
    for codes in (layout.codes, *layout.factors.values(), *fields):
        sizes, odd = (np.bincount(codes + 1, own)[codes + 1] for own in (known, apart))
        apart &= (sizes < 2) | (odd < _NEARLY_ALL * sizes)
    belied = named & (np.bincount(layout.codes, known & ~apart)[layout.codes] > 0)
    expected = deviation = np.full(len(numbers), np.nan)
    if trust is not True and known.sum() >= FEWEST_TO_SCREEN:
        with suppress(NothingToCompare):
            expected, deviation = _expectations(model, apart, covariates)
            held = apart | (np.abs(numbers - expected) > _GROSS * deviation)
            if (held != apart).any():
                expected, deviation = _expectations(model, held, covariates)
    size = np.abs(numbers - expected) / deviation
    listed = (size > _DOUBTFUL) & ~sources.index.isin([] if isinstance(trust, bool) else trust)
    shifted = np.abs(numbers * 10.0 ** np.c_[[-3, -2, -1, 1, 2, 3]] - expected).min(axis=0)
    slipped = (size > _GROSS) & (shifted < _FITS_AFTER_SHIFT * deviation) & (numbers != 0)
    # Where about zero is expected, anything fits once it is divided.
    slipped &= np.abs(expected) > _FITS_AFTER_SHIFT / 2 * deviation
    # A variety's only record, or one of many such, may be the very thing that is looked for.
    few = apart.sum() <= _few(known.sum())
    absurd = size > np.where(belied | (few & ~named), _ABSURD, _ABSURD_ALONE if few else np.inf)
    plain = listed.any() and covariates is not None and _is_plain(numbers[known & ~apart])
    table = {
        "plot_id": sources.index,
        "source": sources.to_numpy(),
        "value": numbers,
        "expected": expected,
        "deviations": size,
        "left_out": (slipped & (apart | plain)) | (apart & absurd),
    }
    return pd.DataFrame(table)[listed].astype({"plot_id": "str", "source": "str"})


def stands_apart(values: np.ndarray) -> np.ndarray:
    """The few values beyond a wide gap, on a ratio scale too, so that a long tail is not.

    >>> stands_apart(np.array([*range(70, 90), 850, 8.1])).nonzero()[0].tolist()
    [20, 21]
    """
    apart, count = np.zeros(len(values), bool), np.isfinite(values).sum()
    for side in (1, -1) * _PASSES if count >= FEWEST_TO_SCREEN else ():
        ordered = np.sort(side * values[np.isfinite(values) & ~apart])
        apart |= side * values >= _cut(ordered, int(_MOST_SLIPS * count) - apart.sum(), side > 0)
    return apart


def _cut(ordered: np.ndarray, most: int, upwards: bool) -> float:
    """The value after the widest gap among the highest `most`, if that is beyond the rest."""
    if most < 1:
        return np.inf
    at = len(ordered) - most + int(np.diff(ordered)[-most:].argmax())
    rest, gap = ordered[:at], ordered[at] - ordered[at - 1]
    if _is_piled(rest):
        beyond = gap > _BEYOND_A_SCORE * np.ptp(rest) > 0 and len(ordered) - at <= _few(at)
        return ordered[at] if beyond else np.inf
    low, high = np.quantile(rest, [0.1, 0.9])
    ceiling = max(2 * high - low, high**2 / low if upwards and low > 0 else high)
    return ordered[at] if gap > (high - low) / 2 and ordered[at] > ceiling else np.inf


def _few(count: int) -> int:
    return max(int(_FEW * count), 2)


def _is_piled(values: np.ndarray) -> bool:
    return bool(max(np.mean(values == values.min()), np.mean(values == values.max())) >= _PILED)


def _is_plain(values: np.ndarray) -> bool:
    """Whether a bell curve describes the values well enough to convict one within their range."""
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    return bool(not _is_piled(values) and high - middle < 2 * (middle - low))


def _expectations(
    model: TrialModel, held: np.ndarray, covariates: Covariates | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each plot's value as the other plots predict it, and that prediction's standard error.

    The `held` plots take no part, so that one slip cannot hide another.
    """
    if held.any():
        model = TrialModel(model.layout, np.where(held, np.nan, model.values))
    model = learn(model, covariates) or model
    fit, columns, used, layout = model.fit, model.columns, model.measured, model.layout
    least = _LEAST_ERROR * (fit.variances[VARIETY] + fit.variances[ERROR])
    if fit.variances[ERROR] < least:
        fit = fit.at({ERROR: least})
    system, found = fit.system, fit.effects
    expected = (columns.times(found.others) + found.varieties[layout.codes])[:, 0]
    unknown = system.fitted_variances(columns, layout.codes) / system.error
    # A plot in the fit is left out of it in closed form.
    spread = np.where(used, 1 / (1 - unknown).clip(1e-9), 1 + unknown)
    expected[used] = model.standardised[used] - found.residuals[:, 0] * spread[used]
    deviation = np.where(model.usable | held, np.sqrt(system.error * spread), np.inf)
    return model.centre + model.scale * expected, model.scale * deviation
