"""What a fit says of each variety, allowing for doubt about the heritability itself.

With few replicates, REML often gives the varieties all of the variance or none of it. Intervals
that took that for certain would have no width. So fits at other shares are weighed in by their
likelihood, under a flat prior on the share.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from aerotrait.varieties.design_matrix import FAMILY
from aerotrait.varieties.equations import ERROR, VARIETY, Effects, Equations, System, Variances
from aerotrait.varieties.reml import Fit, fit_reml

_SHARES = 8
_REACH = 3.5  # standard errors
# A share known to within this part of itself, and of the rest, is taken as certain.
_SETTLED = 0.08
_EDGE = 0.02
_DRAWS_FOR_REML = 16
_DF_OF_A_VARIANCE = 1.5
_CANDIDATES = np.linspace(0, 1, 101)


@dataclass(frozen=True, eq=False)
class Posterior:
    """On the standardised scale. Arrays are over the varieties."""

    effect: np.ndarray
    level: float
    variance: np.ndarray
    """Of level + effect."""
    contrast_variance: np.ndarray
    reliability: np.ndarray
    reliability_if_known: np.ndarray
    """Were the drawn values measurements."""
    variances: dict[str, float]


def _variety_share(fit: Fit) -> float:
    return fit.variances[VARIETY] / (fit.variances[VARIETY] + fit.variances[ERROR])


def genetic_variance(variances: Variances) -> float:
    return variances[VARIETY] + variances.get(FAMILY, 0)


def on_edge(share: float) -> bool:
    return not _EDGE < share < 1 - _EDGE


def other_shares(fit: Fit, counts: np.ndarray) -> Iterator[System]:
    """Systems over the shares that so many measured plots of each variety leave open."""
    share = _variety_share(fit)
    if _share_error(share, counts) < _SETTLED * min(share, 1 - share):
        yield fit.system
        return
    # The error is that at the other share: at its own, an estimate of 1 would seem to have none.
    near = [own for own in _CANDIDATES if abs(own - share) < _REACH * _share_error(own, counts)]
    edges = np.linspace(min([share, *near]), max([share, *near]), _SHARES + 1).clip(1e-4, 1 - 1e-4)
    total = fit.variances[VARIETY] + fit.variances[ERROR]
    for own in (edges[1:] + edges[:-1]) / 2:
        yield fit.at({VARIETY: own * total, ERROR: (1 - own) * total}).system


def _share_error(share: float, counts: np.ndarray) -> float:
    """The standard error of the share, from the information in a one-way layout."""
    sizes, often = np.unique(counts[counts > 0], return_counts=True)
    between = often / (1 - share + sizes * share) ** 2
    cross, rest = sizes @ between, between.sum() + often @ (sizes - 1) / max(1 - share, 1e-4) ** 2
    information = np.array([[sizes**2 @ between, cross], [cross, rest]]) / 2
    slope = np.array([1 - share, -share])
    return float(np.sqrt(slope @ np.linalg.solve(information + 1e-6 * np.eye(2), slope)))


def weigh(system: System, values: np.ndarray) -> tuple[Effects, np.ndarray, np.ndarray]:
    """For each column of values: the effects, the likeliest factor on all variances, and the log
    likelihood with that factor."""
    found, df = system.solve(values), system.equations.residual_df(False)
    factor = (np.einsum("ij,ij->j", values, found.residuals) / system.error / df).clip(1e-12)
    return found, factor, -(system.log_determinant + df * np.log(factor)) / 2


def chances(log_likelihoods: np.ndarray) -> np.ndarray:
    """Along the first axis."""
    odds = np.exp(log_likelihoods - log_likelihoods.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


def widening(equations: Equations) -> float:
    """The factor on error variances that makes up for taking the trend's variances as known.

    It is the variance of Student's t, less degrees of freedom for each of those. Without it, 90%
    intervals from 70 simulated plots held 82%.
    """
    df = equations.residual_df(False)
    return df / max(df - 2 - _DF_OF_A_VARIANCE * len(equations.places), df / 3)


def of_measurements(fit: Fit, average: np.ndarray, rough: bool) -> Posterior:
    """The likeliest fit's effects where they can be trusted, with the errors of all the shares."""
    found = _weighed(other_shares(fit, fit.system.equations.counts), fit.values, average)
    if rough or on_edge(_variety_share(fit)):
        return found
    likeliest = _weighed([fit.system], fit.values, average)
    missed = (likeliest.effect - found.effect) ** 2
    variance, contrast = found.variance + missed, found.contrast_variance + missed
    return replace(likeliest, variance=variance, contrast_variance=contrast)


def of_draws(equations: Equations, draws: np.ndarray, counts: np.ndarray) -> Posterior:
    """Pooled over the draws. `counts` has each variety's plots that the heritability rests on."""
    fit = fit_reml(equations, draws[:, :: max(draws.shape[1] // _DRAWS_FOR_REML, 1)])
    return _weighed(other_shares(fit, counts), draws, equations.columns.mean())


def _weighed(systems: Iterable[System], values: np.ndarray, average: np.ndarray) -> Posterior:
    """Over the systems, and over the columns of values, which are equally likely.

    The level is that of a plot with the `average` columns.
    """
    rows = []
    for system in systems:
        own = system.equations
        found, factor, likelihood = weigh(system, values)
        merits = (found.varieties + own.families @ found.others).astype(np.float32)
        unknown = system.variety_variances(average), system.contrast_variances(own.counts >= 0)
        rows.append((merits, average @ found.others, factor, likelihood, unknown, system.variances))
    effects, levels, factors, likelihoods, errors, variances = zip(*rows, strict=True)
    weights = chances(np.array(likelihoods)) / values.shape[1]
    scales = (weights * factors).sum(axis=1)
    alone, contrast = np.tensordot(scales, errors, 1)
    terms = {term: float(scales @ [own[term] for own in variances]) for term in variances[0]}
    genetic = genetic_variance(terms)
    means, drawn = _moments(effects, weights)
    shares = weights.sum(axis=1)
    effect = shares @ means
    shifted = (own + level for own, level in zip(effects, levels, strict=True))
    raised, drawn_raised = _moments(shifted, weights)
    return Posterior(
        effect,
        float((weights * levels).sum()),
        widening(own) * (alone + drawn_raised + shares @ (raised - shares @ raised) ** 2),
        widening(own) * (contrast + drawn + shares @ (means - effect) ** 2),
        (1 - (contrast + drawn) / genetic).clip(0, 1),
        (1 - contrast / genetic).clip(0, 1),
        terms,
    )


def _moments(effects: Iterable[np.ndarray], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each system's mean over the columns, and the variance around those means."""
    means, variances = [], []
    for own, weight in zip(effects, weights, strict=True):
        means.append(own @ weight / max(weight.sum(), 1e-300))
        variances.append((own - means[-1][:, None]) ** 2 @ weight)
    return np.array(means), np.sum(variances, axis=0)
