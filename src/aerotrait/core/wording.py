"""Results in plain words. Nothing heavy is imported, so that printing them is quick."""

from collections.abc import Iterable, Mapping

from aerotrait.core.errors import listing

SIMULATED = "SIMULATED data"
UNLIKE = "unlike the plots that the model learned from"
"""What it means to be outside its domain."""


def number(value: float | None) -> str:
    """Three significant digits, without an exponent for the sizes that traits have.

    >>> number(0.002346), number(7.129), number(12345.6), number(None)
    ('0.00235', '7.13', '12,346', 'n/a')
    """
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def amount(value: float, unit: str) -> str:
    return f"{number(value)} {unit}".strip()


def score(value: float | None) -> str:
    return "n/a" if value is None else f"{value:z.2f}"


def p_value(value: float) -> str:
    """A p-value with its sign of comparison.

    >>> p_value(0.0312), p_value(2e-9)
    ('p = 0.031', 'p < 0.001')
    """
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


def counted(count: int, noun: str) -> str:
    """A count with its noun.

    >>> counted(1, "plot"), counted(6197, "plot")
    ('1 plot', '6,197 plots')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short(names: Iterable[object], width: int = 36) -> list[str]:
    """Labels cut in the middle, so that a long one cannot squeeze out the panel.

    >>> short(["ridge", "north_field_2021"], 9)
    ['ridge', 'nort…2021']
    """
    texts, half = (" ".join(str(name).split()) for name in names), (width - 1) // 2
    return [text if len(text) <= width else f"{text[:half]}…{text[-half:]}" for text in texts]


def said_of(texts: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each text once, with the names that it is said of.

    >>> said_of({"may": "Dry.", "june": "Wet.", "july": "Dry."})
    [('Dry.', 'may, july'), ('Wet.', 'june')]
    """
    distinct = dict.fromkeys(texts.values())
    return [(text, listing((n for n in texts if texts[n] == text), 3)) for text in distinct]


def metric_name(metric: str) -> str:
    return {"r2": "R²", "rmse": "RMSE", "mae": "MAE"}.get(metric, metric.replace("_", " "))
