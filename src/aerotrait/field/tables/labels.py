"""The values of tags, such as varieties' names: which are one, and which only look alike."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.field.tables.notation import is_missing

log = logging.getLogger(__name__)

# Signs for no value in a column of numbers, but also the names of treatments and varieties.
_ALSO_NAMES = ["none", "None", "NONE", "null", "Null", "ND", "Na", "Nan", "NAN"]
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_PART = re.compile(r"0*(\d+)|([^\W\d_]+)")
_SHORTEST_NAME = 4
_PREFIXED = re.compile(rf"[^\W\d_]{{2,}}[ _-].{{{_SHORTEST_NAME}}}")
_SHORTEST_WORD = 5
"""In a shorter run of letters, another letter makes another code."""


def without_gaps(texts: pd.Series) -> pd.Series:
    """A tag's cells, missing where they are empty or hold a sign such as NA or #N/A."""
    return texts.mask(is_missing(texts) & ~texts.isin(_ALSO_NAMES))


def spelling_keys(names: pd.Series) -> pd.Series:
    """Text that is equal for the names that `one_spelling` joins, and missing for a blank."""
    texts = names.astype("str")
    return texts.map({text: _key(text) or None for text in texts.dropna().unique()}).astype("str")


def one_spelling(names: pd.Series) -> pd.Series:
    """Give names that differ only in case, Unicode form or stray spaces their commonest spelling.

    >>> one_spelling(pd.Series(["Glenn", "GLENN", " Glenn", "101.0", "A1", "A01", " "])).tolist()
    ['Glenn', 'Glenn', 'Glenn', '101', 'A1', 'A01', nan]
    """
    texts = names.astype("str")
    spellings: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    counts = {str(text): count for text, count in texts.value_counts().items()}
    keys = {text: _key(text) for text in counts}
    for text, count in counts.items():
        spellings[keys[text]][_tidy(text)] += count
    best = {key: max(sorted(own), key=own.__getitem__) for key, own in spellings.items()}
    chosen = {text: best[key] for text, key in keys.items() if key}
    written = pd.Series(chosen, dtype="str").sort_index()
    if len(joined := written[written.duplicated(keep=False) & (written != written.index)]):
        changes = listing(f'"{text}" as "{name}"' for text, name in joined.items())
        log.info("Names that differ only in case or spacing are one. Reading %s.", changes)
    return texts.map(chosen).astype("str")


def _tidy(name: str) -> str:
    spaced = " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", name)).split())
    return whole if (whole := spaced.removesuffix(".0")).isdigit() else spaced


def _key(name: str) -> str:
    """Only between digits does a space tell names apart, as in 1 11 and 11 1."""
    return re.sub(r"(?<!\d) | (?!\d)", "", _spaced_key(name))


def _spaced_key(name: str) -> str:
    return _tidy(unicodedata.normalize("NFKC", name).casefold())


def near_misses(names: Iterable[str]) -> list[tuple[str, str]]:
    """Sorted pairs of names that may well be one variety, and that `one_spelling` keeps apart.

    They differ in punctuation, accents, leading zeros, a breeder's prefix, or one letter
    of a word. Sister lines, which differ in a number or a selection's letter, are not listed.

    >>> near_misses(["TEPEE", "SY TEPEE", "BS812-66", "BS812-67", "Faller", "Fallor"])
    [('Faller', 'Fallor'), ('SY TEPEE', 'TEPEE')]
    """
    joined = {_key(name): name for name in sorted(set(names), reverse=True)}
    distinct = {_spaced_key(name): name for name in joined.values()}
    parted = {key: parts for key in distinct if (parts := _parts(key))}
    mistyped = _mistyped({part for parts in parted.values() for part in parts if part.isalpha()})
    alike: dict[str, list[str]] = defaultdict(list)
    for key, parts in parted.items():
        alike["".join(parts)].append(distinct[key])
    pairs = {
        (min(name, distinct[key]), max(name, distinct[key]))
        for key, parts in parted.items()
        for form in _forms(key, parts, mistyped)
        for name in alike.get("".join(form), ())
        if name != distinct[key]
    }
    return sorted(pairs)


def _parts(key: str) -> list[str]:
    """A name's words and numbers. A number ends in a dash, so that 1-11 never joins up as 11-1."""
    plain = key if key.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", key))
    return [word or f"{number}-" for number, word in _PART.findall(plain)]


def _mistyped(words: set[str]) -> dict[str, list[str]]:
    """What each longer word becomes, among these, by a letter lost, changed or swapped."""
    found: dict[str, list[str]] = defaultdict(list)
    first: dict[str, str] = {}
    shared: dict[str, set[str]] = defaultdict(set)
    for word in (word for word in words if len(word) >= _SHORTEST_WORD):
        for at in range(len(word)):
            shorter = word[:at] + word[at + 1 :]
            if shorter in words:
                found[word].append(shorter)
            if first.setdefault(shorter, word) != word:
                shared[shorter] |= {first[shorter], word}
    for word, other in (pair for own in shared.values() for pair in combinations(own, 2)):
        differ = [at for at, letter in enumerate(word) if letter != other[at]]
        span = slice(differ[0], differ[-1] + 1)
        if len(differ) == 1 or (len(word[span]) == 2 and word[span] == other[span][::-1]):
            found[word].append(other)
    return found


def _forms(key: str, parts: list[str], mistyped: dict[str, list[str]]) -> Iterator[list[str]]:
    """A name's parts, and what they become when a word is mistyped or something is left out."""
    yield parts
    for at, part in enumerate(parts):
        for word in mistyped.get(part, ()):
            yield [*parts[:at], word, *parts[at + 1 :]]
    if parts[0].isalpha():
        bare = "".join(parts).replace("-", "")
        yield [bare, "-"]
        if _PREFIXED.match(key):
            yield parts[1:]
        if bare.isalpha() and len(parts[0]) >= _SHORTEST_NAME and len(parts[-1]) in (2, 3):
            yield parts[:-1]
