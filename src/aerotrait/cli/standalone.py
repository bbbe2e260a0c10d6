"""The commands that need no project."""

import re
from pathlib import Path
from typing import Any

import click

from aerotrait.cli.options import (
    INPUT,
    NAMES,
    OUTPUT_FILE,
    OUTPUT_FOLDER,
    given,
    merged,
    pairs_option,
    settings_option,
)
from aerotrait.cli.terminal import verb


def _indices(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for text in texts:
        if named := re.fullmatch(r"([\w, ]+)=(.+)", text):
            names = [name.strip().lower() for name in named[1].split(",")]
            bands = {name: at if names[1:] else None for at, name in enumerate(names, 1)}
            own = {n: given(file=named[2], band=at) for n, at in bands.items() if n != "skip"}
        else:
            from aerotrait.api.extract import described_indices

            own = described_indices(text)
        if twice := sorted(own.keys() & found.keys()):
            raise click.BadParameter(f"{twice[0]} is given twice.")
        found |= own
    return found


@click.command()
@click.option("--plots", type=INPUT, required=True, help="The plot layer.")
@click.option("--id", type=NAMES, metavar="COL", required=True, help="Its attribute of plot IDs.")
@pairs_option("--tag", "tags", "An attribute to copy into the table, such as variety=NAME.")
@click.option("--multispectral", type=INPUT, help="A stack, or a folder of bands or images.")
@click.option("--bands", type=NAMES, help="The stack's bands, in the file's order.")
@click.option("--scale", help="What turns its stored values into reflectance, such as 1/32768.")
@click.option("--rgb", type=INPUT, help="A colour mosaic.")
@click.option(
    "--index",
    metavar="NAME=FILE",
    multiple=True,
    callback=_indices,
    help="A ready-made index, or a stack of them: ndvi,ndre=FILE.",
)
@click.option("--thermal", type=INPUT, help="A thermal mosaic.")
@click.option("--height", type=INPUT, help="A canopy height model.")
@click.option("--dsm", type=INPUT, help="A surface model.")
@click.option("--ground", type=INPUT, help="A terrain model, or the DSM of bare soil.")
@click.option("--points", type=INPUT, help="A LAS or LAZ point cloud.")
@click.option("--families", type=NAMES, help="The kinds of feature, such as bands,vi.")
@click.option("--indices", type=NAMES, help="The vegetation indices; see `aerotrait indices`.")
@click.option("--descriptors", type=NAMES, help="The colour descriptors of an RGB mosaic.")
@pairs_option("--formula", "formulas", "An index of your own, such as lift=nir-rededge.")
@click.option("--statistics", type=NAMES, help="Such as mean,p95,of_means.")
@click.option("--mask-file", type=INPUT, help="Your own mask: 0 on background.")
@click.option("--mask", metavar="METHOD", help="A canopy mask, such as threshold.")
@click.option("--buffer-m", type=float, help="Metres to trim from every edge of a plot.")
@click.option("--review", type=OUTPUT_FOLDER, help="A folder for previews of the masks.")
@click.option("--texture-rasters", type=OUTPUT_FOLDER, help="A folder for moving-window texture.")
@settings_option("plots.size_m=0.5, rgb.shift_m=[0.3,0], dsm.unit=ft, levelling=always")
@click.option("-o", "--output", type=OUTPUT_FILE, required=True, help=".csv, .parquet or .gpkg")
def extract(output: Path, settings: dict[str, Any], **options: Any) -> None:
    """Features for every plot, without a project."""
    take, mask_file = options.pop, options.pop("mask_file")
    recipe = {key: take(key) for key in ("indices", "descriptors", "formulas", "statistics")}
    blocks = given(
        plots=given(file=take("plots"), **{key: take(key) for key in ("id", "buffer_m", "tags")}),
        multispectral=given(file=take("multispectral"), bands=take("bands"), scale=take("scale")),
        features=given(**recipe, mask=take("mask") or (mask_file and "raster")),
        mask=given(file=mask_file),
        **{key: take(key) for key in ("index", "families", "review", "texture_rasters")},
        **{layer: given(file=file) for layer, file in options.items()},
    )
    table = verb("extract")(**merged(blocks, settings), output=output)
    click.echo(f"Wrote {len(table)} plots and {table.shape[1] - 1} columns to {output}.")


@click.command()
@click.argument("table", type=INPUT)
@click.option("--trait", metavar="COL", required=True, help="The column to learn.")
@click.option("--features", type=NAMES, metavar="GLOB", required=True, help="Such as 'vi_*,NDVI'.")
@click.option("--id", type=NAMES, metavar="COL", help="Rows with one ID are one plot.")
@click.option("--group", metavar="COL", help="Hold out whole values of this column.")
@click.option("--xy", type=NAMES, metavar="X,Y", help="Coordinates, for spatial blocks.")
@click.option("--tags", type=NAMES, help="Columns to report the errors by.")
@click.option("--classify", is_flag=True, help="The trait holds classes.")
@click.option("--study", metavar="NAME", help="The full search of a study, such as wheat-spad.")
@click.option("--algorithms", type=NAMES, help="Such as plsr,random_forest.")
@click.option("--resamplers", type=NAMES, help="Such as smote_enn,class_weights.")
@click.option("--selectors", type=NAMES, help="Such as pearson,mrmr.")
@click.option("--tuning", metavar="METHOD", help="fixed, grid or tpe.")
@click.option("--validation", metavar="SCHEME", help="Such as random, spatial or holdout.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1))
@click.option("--project", type=OUTPUT_FOLDER, metavar="DIR", help="Log the runs to its MLflow.")
@settings_option("rule=winner, validation.buffer_m=3, sheet=2024")
@click.option("-o", "--output", type=OUTPUT_FOLDER, metavar="DIR", required=True)
def compare(settings: dict[str, Any], **options: Any) -> None:
    """An experiment on a table that you already have."""
    if scheme := options.pop("validation"):
        options["validation"] = {"scheme": scheme}
    metrics = verb("compare")(**merged(given(**options), settings)).metrics
    hint = "" if metrics.has_skill else metrics.treatment_hint
    click.echo(f"{options['trait']}: {metrics.headline}.{hint}")
    click.echo(f"Details: {options['output']}")


@click.command()
@click.argument("file", type=INPUT)
@click.option("--id", type=NAMES, metavar="COL", required=True, help="The column of plot IDs.")
@click.option("--traits", type=NAMES, required=True, help="The traits, as the file names them.")
@click.option("--sheet", multiple=True, help="A sheet of a workbook.")
@pairs_option("--where", "where", "Read only the rows with this value in this column.")
@click.option("--date", help="The column of dates, or one date for the whole file.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]))
@click.option("--sown", metavar="DATE", help="The sowing date, for traits recorded as dates.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--missing", multiple=True, help="A code for a missing value, such as -9.")
@settings_option("separator=';', encoding=windows-1252, value_column=score")
def records(settings: dict[str, Any], **options: Any) -> None:
    """Print a field book as it is understood."""
    from aerotrait.core.tables import csv_text

    table = verb("records")(**merged(given(**options), settings))
    shown = [value if isinstance(value, str) else f"{value:.12g}" for value in table["value"]]
    click.echo(csv_text(table.assign(value=shown)), nl=False)


def _corners(ctx: click.Context, param: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    try:
        numbers = [float(word) for word in re.split(r"[\s,;]+", text.strip())]
    except ValueError:
        numbers = []
    if len(numbers) != 8:
        raise click.BadParameter('give four corners, as in "0,0 40,0 40,60 0,60".')
    return list(zip(numbers[::2], numbers[1::2], strict=True))


@click.command()
@click.option(
    "--corners",
    metavar='"X,Y X,Y X,Y X,Y"',
    callback=_corners,
    help="The outer corners of the four corner plots, in any order.",
)
@click.option("--mosaic", type=INPUT, help="The raster that the corners were read from.")
@click.option("--bands", type=NAMES, help="The mosaic's bands, if the file does not name them.")
@click.option(
    "--fit", is_flag=True, help="Settle the plots on the crop; without corners, find them."
)
@click.option("--plots", type=INPUT, help="An existing layer to fit, in place of corners.")
@click.option("--id", type=NAMES, help="Its attribute with the plot IDs.")
@click.option("--layer", metavar="NAME", help="The layer in that file, if it has several.")
@click.option("--choose", type=click.Choice("ABCD"), help="The right place, after a fit has asked.")
@click.option("--within-m", type=float, help="How far off the plots can be; 0.5 is assumed.")
@click.option("--crop-rows", type=int, help="The crop rows in a plot, after a fit has asked.")
@click.option("--crs", help="The corners' coordinate system, if it is not the mosaic's.")
@click.option("--ranges", type=int, help="The number of plots from bottom to top.")
@click.option("--rows", type=int, help="The number of plots from left to right.")
@click.option("--field-map", type=INPUT, help="A table of IDs, laid out as the field is.")
@click.option("--plot-size-m", type=NAMES, metavar="LENGTH,WIDTH")
@click.option("--gaps-m", type=NAMES, metavar="RANGES,ROWS", help="The alleys between them.")
@click.option("--top", metavar="SIDE", help="The side at the top of the layout; north by default.")
@click.option("--start", metavar="CORNER", help="bottom-left (the default), top-right, ...")
@click.option("--along", type=click.Choice(["range", "row"]), help="Which way the IDs run.")
@click.option("--serpentine", is_flag=True, help="Number every second line backwards.")
@click.option("--first-id", metavar="ID", help="Such as 1001 or P001.")
@click.option("--line-step", type=int, help="100 gives 101, 102 ... 201, 202 ...")
@settings_option("field_map.fillers=[FILL], field_map.sheet=2024")
@click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
@click.option("-o", "--output", type=OUTPUT_FILE, required=True, help="A .gpkg file.")
def grid(field_map: Path | None, settings: dict[str, Any], **options: Any) -> None:
    """Draw a plot layer from four corners, or fit one to the crop."""
    options["serpentine"] = options["serpentine"] or None
    verb("grid")(**merged(given(field_map=given(file=field_map), **options), settings))


@click.command()
@click.option("--bands", type=NAMES, help="List only the indices that these bands allow.")
@click.option("--csv", "as_csv", is_flag=True, help="Print a table for a spreadsheet.")
def indices(bands: list[str] | None, as_csv: bool) -> None:
    """List the indices with their formulas, bands and sources."""
    from aerotrait.core.tables import csv_text

    table = verb("indices")(bands)
    if as_csv:
        click.echo(csv_text(table), nl=False)
        return
    for index in table.itertuples():
        used = f"; used in {index.papers}" if index.papers else ""
        click.echo(f"{index.name} = {index.formula}\n    {index.bands}; {index.source}{used}")


COMMANDS = (extract, compare, records, grid, indices)
