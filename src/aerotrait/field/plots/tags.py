"""The tags of every plot, put together from the plot layer and the field books."""

import logging

import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.field.plots.layer import read_attributes
from aerotrait.field.tables.headings import variety_tag
from aerotrait.field.tables.labels import one_spelling, spelling_keys, without_gaps
from aerotrait.field.tables.names import name_key
from aerotrait.settings.schema.trials import Trial

log = logging.getLogger(__name__)

_LEAST_AGREEMENT = 0.75
"""Slips and coded checks in a field book leave no doubt about which attribute it copied."""


def plot_tags(trial: Trial, layer: pd.DataFrame, books: pd.DataFrame) -> pd.DataFrame:
    """Each plot's tags, from those of the `layer` and the `books`, all by plot ID.

    The layer wins, and the books fill its gaps. A book often lists only the measured plots, so
    its own tags are completed from the layer's attributes.
    """
    books = books.reindex(layer.index)
    tags = layer.join(books[books.columns.difference(layer.columns, sort=False)])
    if variety := variety_tag(tags.columns):
        tags[variety] = without_gaps(tags[variety])
    for tag in books.columns.intersection(layer.columns):
        _warn_of_conflicts(trial, tags[tag], books[tag], "layer")
        tags[tag] = _filled(tags[tag], books[tag], "the field book")
    if partial := [tag for tag in books if tag not in layer and tags[tag].hasnans]:
        attributes = read_attributes(trial.plots).reindex(tags.index).apply(without_gaps)
        for tag in partial:
            likely = _likely(trial, tags[tag], attributes, tag == variety)
            tags[tag] = _from_layer(trial, tags[tag], attributes[likely])
    if variety:
        tags[variety] = one_spelling(tags[variety])
    return tags


def _likely(trial: Trial, tag: pd.Series, attributes: pd.DataFrame, is_variety: bool) -> list[str]:
    """The attributes that could hold a tag: those headed like it, or any for varieties' names.

    Numbers can agree by chance, as the entries of a first replicate do with the features' order.
    """
    columns = (book.tags.get(str(tag.name)) for book in trial.records)
    headings = {name_key(heading) for heading in (str(tag.name), *columns) if heading}
    worded = tag.nunique() > 1 and not tag.dropna().str.fullmatch(r"[\d.]+").all()
    return [
        name
        for name in attributes.columns
        if name_key(name) in headings or (is_variety and (worded or variety_tag([name])))
    ]


def _from_layer(trial: Trial, tag: pd.Series, attributes: pd.DataFrame) -> pd.Series:
    """The tag, filled from the attributes that agree best with it, where those are of one mind."""
    keys, own = attributes.apply(spelling_keys), spelling_keys(tag)
    shared = keys[own.notna()]
    agreement = shared.eq(own.dropna(), axis=0).sum() / shared.count().clip(lower=1)
    best = list(agreement.index[(agreement == agreement.max()) & (agreement >= _LEAST_AGREEMENT)])
    if not best:
        return tag
    first = keys[best].bfill(axis=1).iloc[:, 0]
    disputed = (keys[best].notna() & keys[best].ne(first, axis=0)).any(axis=1)
    found = attributes[best].bfill(axis=1).iloc[:, 0].mask(disputed)
    source = f"{listing(best)} in {trial.plots.file}, which agrees with the field book"
    _warn_of_conflicts(trial, found.rename(tag.name), tag, "book")
    return _filled(tag, _in_the_books_names(found, tag), source)


def _in_the_books_names(layer: pd.Series, book: pd.Series) -> pd.Series:
    """Where a book always has a name of its own for a value, such as CHECK_01, all get that."""
    keys, own = spelling_keys(layer), spelling_keys(book)
    always = own.groupby(keys).transform("nunique") == 1
    renamed = book[always & ~own.isin(keys)].groupby(keys).first()
    return keys.map(renamed).astype("str").fillna(layer)


def _warn_of_conflicts(trial: Trial, layer: pd.Series, book: pd.Series, used: str) -> None:
    differ = layer.notna() & book.notna() & (spelling_keys(layer) != spelling_keys(book))
    if differ.any():
        pairs = listing(f"{plot} ({layer[plot]}, {book[plot]})" for plot in layer.index[differ])
        log.warning(
            "%s and the field book differ on the %s of plot %s. The %s's is used.",
            *(trial.plots.file, layer.name, pairs, used),
        )


def _filled(tag: pd.Series, other: pd.Series, source: str) -> pd.Series:
    if count := (tag.isna() & other.notna()).sum():
        log.info("Took the %s of %d of %d plots from %s.", tag.name, count, len(tag), source)
    return tag.fillna(other)
