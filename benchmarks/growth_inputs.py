"""Simulated tables as breeders keep them, at any size."""

import numpy as np
import pandas as pd

INDICES = ["blue", "green", "red", "red_edge", "nir", "ndvi", "ndre", "gndvi", "savi", "evi"]
DAYS = (25, 38, 50, 61, 73, 84, 96, 108)


def plots(count, number=0, traits=("yield", "height", "protein")):
    """A trial in two replicates of blocks. Half of its lines were in the one before."""
    random, lines = np.random.default_rng([count, number]), count // 2
    row, column = np.divmod(np.arange(count), round((1.6 * count) ** 0.5))
    line = np.concatenate([random.permutation(lines) for _ in range(2)])
    line = np.where(line < 4, line, line + number * lines // 2)  # four checks
    table = {"trial": f"T{number:02}", "plot_id": 100_001 + np.arange(count)}
    table |= {"variety": [f"{'ABCDE'[own % 5]}W{19 + own % 7}-{own:05}" for own in line]}
    table |= {"rep": 1 + np.arange(count) // lines, "block": 1 + np.arange(count) // 25}
    table |= {"row": row + 1, "column": column + 1, "sowing_date": f"{2001 + number % 25}-04-10"}
    for at, name in enumerate(traits):
        merit = np.random.default_rng(at).normal(size=line.max() + 1)[line]
        trend = np.sin(row / 7 + number) * np.cos(column / 11 + at) + random.normal(0, 2)
        table[name] = (60 + 4 * (merit + trend + 0.8 * random.normal(size=count))).round(1)
    return pd.DataFrame(table)


def flights(table):
    """A row for each plot of one trial and each date. Vigour follows the yield."""
    random, sown = np.random.default_rng(len(table)), pd.Timestamp(table["sowing_date"].iloc[0])
    vigour, parts = table["yield"].to_numpy() / 60 + random.normal(0, 0.04, len(table)), []
    for day in np.add(DAYS, sown.year % 4):
        cover = 0.8 * np.exp(-(((day - 72) / 35) ** 2)) * vigour[:, None] ** 0.7
        soil, leaf = np.array([[0.08, 0.12, 0.16, 0.2, 0.24], [0.03, 0.09, 0.04, 0.28, 0.5]])
        bands = (soil + cover * (leaf - soil)) * random.lognormal(0, 0.02, (len(table), 5))
        blue, green, red, edge, nir = bands.T
        ratios = [(nir - own) / (nir + own) for own in (red, edge, green)]
        ratios += [1.5 * (nir - red) / (nir + red + 0.5)]
        ratios += [2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1)]
        values = dict(zip(INDICES, np.round([*bands.T, *ratios], 5), strict=True))
        date = f"{sown + pd.Timedelta(days=day):%Y-%m-%d}"
        parts.append(table[["trial", "plot_id"]].assign(date=date, **values))
    return pd.concat(parts, ignore_index=True)


def side_by_side(table):
    """The same flights with the date in the headings."""
    wide = flights(table).pivot(index="plot_id", columns="date", values=INDICES)
    return table.join(wide.set_axis(wide.columns.map("_".join), axis=1), on="plot_id")


def partly_measured(table, share):
    left = table.sample(frac=1 - share, random_state=0).index
    table.loc[left, table.columns.intersection(["yield", "height", "protein"])] = np.nan
    return table


def field_book_export(table):
    """Field Book's database format: a row for each plot, trait and visit."""
    visits = [table.assign(timeStamp=f"2025-06-{day} 09:30:00.000+02:00") for day in (10, 17, 24)]
    kept = ["plot_id", "variety", "row", "column", "timeStamp"]
    long = pd.concat(visits).melt(kept, ["yield", "height", "protein"], "trait")
    return long.assign(person="", location="", number=1)
