"""`aerotrait analyse`: the variety analysis of a table."""

from contextlib import suppress
from typing import Any

import click

from aerotrait.cli.options import INPUT, NAMES, OUTPUT_FOLDER, given, merged, settings_option
from aerotrait.cli.terminal import verb


@click.command()
@click.argument("table", type=INPUT)
@click.option("--trait", metavar="COL", required=True, multiple=True, help="Once for each trait.")
@click.option("--variety", metavar="COL", required=True, help="The column of varieties.")
@click.option("--id", type=NAMES, metavar="COL", help="Rows with one ID are one plot.")
@click.option("--row", metavar="COL", help="The plot's row in the field.")
@click.option("--column", metavar="COL", help="The plot's column or range.")
@click.option("--rep", metavar="COL", help="The replicate.")
@click.option("--block", metavar="COL", help="The block.")
@click.option("--tags", type=NAMES, help="Other columns of the design, such as a treatment.")
@click.option("--trial", type=NAMES, metavar="COL", help="Tells sites and years apart.")
@click.option("--features", type=NAMES, metavar="GLOB", help="They stand in for missing values.")
@click.option("--classes", type=NAMES, help="The words of an ordered score, lowest first.")
@click.option("--better", metavar="WAY", help="higher (the default), lower, or a target value.")
@click.option("--check", "checks", metavar="NAME", multiple=True, help="Once for each check.")
@click.option("--keep", type=float, help="The share to keep (0.1), or from 1 up their number.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1))
@settings_option("trait.HT.max=90, trait.YLD.weight=3, trust=[1107], sheet=2024")
@click.option("-o", "--output", type=OUTPUT_FOLDER, metavar="DIR", required=True)
def analyse(trait: tuple[str, ...], settings: dict[str, Any], **options: Any) -> None:
    """Estimate and rank the varieties of a table."""
    with suppress(TypeError, ValueError):
        options["better"] = float(options["better"])
    found = verb("analyse")(**merged(given(**options, trait={t: {} for t in trait}), settings))
    from aerotrait.pipeline.selecting.workbooks import WORKBOOK
    from aerotrait.varieties.results.wording import summary

    click.echo("\n".join([*summary(found), f"The list: {options['output'] / WORKBOOK}"]))
