"""What the usual headings of field books mean. Names are given as `name_key` leaves them."""

import re
from collections.abc import Iterable

from aerotrait.field.tables.names import name_key, split_unit


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


PLOT = _words("""
    plotid plot plotnumber plotno plotnr plotnum plotname observationunitname observationunitdbid
    uniqueid parzelle parcelle parcela subplot quadrat quadratid pointid
""")
"""The plot's ID, likeliest first."""
MAYBE_PLOT = _words("id sampleid sample point label name")
"""As often a counter or a variety as the plot's ID."""
TRAIT = _words("trait traitname variable observationvariablename parameter")
VALUE = _words("value traitvalue observationvalue")
DATE = _words("date datum fecha timestamp datetime observationtimestamp")
FLOWN_ON = _words("flightdate dateofflight imagedate acquisitiondate capturedate dateflown")
DAYS_AFTER_SOWING = _words("dap das daysafterplanting daysaftersowing")
SOWN = _words("sown sowing sowingdate sowdate datesown planted plantingdate plantdate seedingdate")
SOURCE = _words("""
    layer layername index indexname vi band bandname variable trait flight flightname image mosaic
    raster file filename
""")
"""What a row of features was read from, whose name may say the index or the date."""
TRIAL = _words("""
    site sitename location locationname loc environment env station farm trial trialname trialid
    study studyname studydbid experiment exp expt nursery field fieldname year yr studyyear season
    standort ort jahr versuch lieu année annee essai sitio localidad año ano ensayo local
    observationlevel locationdbid trialdbid trialinstance place locn
""")
"""Rows that differ in one of these are not about the same plots."""
YEAR = _words("year yr studyyear season jahr année annee año ano")
VISIT = _words("""
    dap das dat dae doy day days week month visit timepoint stage growthstage cut harvest termin
    daysafterplanting daysaftersowing round occasion
""")
"""Rows that differ in one of these are from different visits."""
VARIETY = _words("""
    variety genotype line cultivar germplasmname germplasm accession clone hybrid sorte variété
    variete variedad variedade génotype genotyp genotipo genótipo geno gen
    varietà linhagem lignée entry
""")
"""What is being compared, likeliest first."""
FIXED_FOR_A_PLOT = _words("""
    variety genotype cultivar germplasmname accession entry entryno treatment trt block
    blocknumber range
""")
POSITION = _words("""
    row col column rownumber colnumber pass rep replicate replication fid objectid gid number
    plantnumber x y z easting northing lat lon long latitude longitude shapearea shapeleng
    shapelength left top right bottom area xcentroid ycentroid plotwidth plotlength fieldsize
""")
"""Other numbers that say where a row is from, and are not measurements."""
READING = _words("""
    rep replicate replication repeat repetition sample subsample sub subplot reading read
    measurement measure meas observation obs scan shot leaf leave plant stem tiller shoot ear spike
    head pod fruit tree bush core position pos side point spot quadrat person observer operator
    collector rater scorer note comment remark unit device blatt pflanze wdh wiederholung messung
    probe feuille plante mesure répétition hoja planta muestra lectura folha amostra leitura
    individual ind indiv individu individuo individuum plt pl seedling specimen vine culm panicle
""")
"""Rows that differ in a column with one of these words can be readings of one record."""
REPLICATE = _words("rep replicate replication wdh wiederholung")
"""Readings of a plot, or else blocks of the field in which the plot numbers start again."""
TREATMENT = _words("treatment trt nitrogen irrigation behandlung traitement tratamiento")
DESIGN = (*REPLICATE, *TREATMENT, "block", "bloc", "bloque")
"""Labels that a trial's design deals out."""
_PLACING = _words("""
    plots rows cols reps iblock subblock incomplete sub main entries uid date gdd flight time after
    sowing check checks tier bed order serial index xmin xmax ymin ymax centroid center centre
    unnamed julian utm coord altitude length width size perimeter m ha cat sample annotation
    sown sow planted
""")
_COUNTED = _words("plant plants stand head spike ear tassel flower fruit object")
BY_HAND = _words("""
    yield yld gy ertrag rendement rendimiento protein moisture maturity heading flowering
    anthesis lodging lodg weight tkw tgw biomass score rating spad lai dh dth mat
""")
"""A column with one of these words was not seen from the air."""
_STATISTICS = {
    **dict.fromkeys(("mean", "avg", "average"), "mean"),
    **dict.fromkeys(("median", "med"), "median"),
    **dict.fromkeys(("std", "sd", "stdev", "stddev"), "std"),
    **dict.fromkeys(("min", "minimum"), "min"),
    **dict.fromkeys(("max", "maximum"), "max"),
}
_PERCENTILE = re.compile(r"(?:p|q|perc|percentile)([1-9]\d?)")
FILLERS = {"index", "value", "band", "reflectance", "refl", "layer", "vi"}
"""Words beside an index that add nothing to its name."""
_COUNTER = _words("number no nr num n #")
_NEUTRAL = _words("id code cd name no nr num number of the test crop growing harvest planting")


def words_of(heading: str) -> list[str]:
    """The words of a heading, however they are joined.

    >>> words_of("studyYear (code)")
    ['study', 'year', 'code']
    """
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).casefold())


def numbers_readings(heading: str) -> bool:
    """Whether a heading tells apart the readings of one plot, rather than sites or visits.

    >>> [numbers_readings(name) for name in ("Leaf no", "No.", "Test number", "Sample site")]
    [True, True, False, False]
    """
    words = {*words_of(heading), *(word.removesuffix("s") for word in words_of(heading))}
    named = not words.isdisjoint(READING) and words.isdisjoint(TRIAL + VISIT)
    return named or name_key(heading) in _COUNTER


def counts_readings(heading: str) -> bool:
    """Whether a heading says no more than which reading a row or column is.

    >>> [counts_readings(name) for name in ("Plant ID", "ind", "No.", "Plant height")]
    [True, True, True, False]
    """
    return is_about(heading, READING) or name_key(heading) in _COUNTER


def is_numbered_reading(label: str) -> bool:
    """Whether a label names one of several readings. R1 may be a growth stage.

    >>> [is_numbered_reading(name) for name in ("Rep 1", "leaf_B", "2nd plant", "3", "R1", "Rep")]
    [True, True, True, True, False, False]
    """
    stem = re.sub(r"^\d+(?:st|nd|rd|th|\.)? ?|[\s_#]*\d+$|[\s_](?:[IVX]+|[A-Z])$", "", label)
    return label.isdecimal() or (stem != label and counts_readings(stem))


def is_stage(heading: str) -> bool:
    """Whether a heading is of a growth stage, in which the plants of one visit can differ."""
    return name_key(heading).endswith("stage") or "stage" in words_of(heading)


def is_about(heading: str, meaning: tuple[str, ...]) -> bool:
    """Whether a heading has a meaning, as "Site code" has that of site and "Site notes" has not."""
    words = set(words_of(heading))
    only_those = words & set(meaning) and words <= {*meaning, *_NEUTRAL}
    return name_key(heading) in meaning or bool(only_those)


def statistic_named(word: str) -> str | None:
    percentile = _PERCENTILE.fullmatch(word)
    return f"p{percentile[1]}" if percentile else _STATISTICS.get(word)


def is_statistic(heading: str) -> bool:
    """Whether a heading names a statistic, and not what it is of.

    >>> [is_statistic(name) for name in ("_mean", "Index value SD", "value", "NDVI mean", "index")]
    [True, True, True, False, False]
    """
    words = re.findall(r"[^\W_]+", heading.casefold())
    named = any(statistic_named(word) or word == "value" for word in words)
    return named and all(statistic_named(word) or word in FILLERS for word in words)


def is_design(heading: str) -> bool:
    """Whether a column says which plot a row is, or where or when it was seen, and not how.

    >>> [is_design(name) for name in ("Plot no", "Rep", "ID.1", "_count", "Area (m2)", "Volume")]
    [True, True, True, True, True, False]
    """
    if re.fullmatch(r"[xX]?\d[\d.]*", heading):  # a wavelength, or a numbered feature
        return False
    words, key = words_of(heading), name_key(split_unit(heading)[0])
    named = (*PLOT, *MAYBE_PLOT, *POSITION, *FIXED_FOR_A_PLOT, *VARIETY, *TRIAL, *VISIT, *DESIGN)
    of_pixels = words[-1:] in (["count"], ["sum"]) and words[0] not in _COUNTED
    of_pixels |= not {"cell", "cells", "pixels", "npix", "npixels"}.isdisjoint(words)
    return key in named or of_pixels or (set(words) <= {*_PLACING, *_NEUTRAL, *named})


def variety_tag(tags: Iterable[str]) -> str | None:
    """The tag or heading that names the variety, if any does. A bare "name" is the last resort.

    >>> variety_tag(["Entry no", "Genotype", "block"]), variety_tag(["NAME", "Plot name"])
    ('Genotype', 'NAME')
    """
    # The shortest first: "Variety" beats "Variety name", and that beats "Variety code".
    tags = sorted(tags, key=lambda tag: (len(words_of(tag)), "name" not in words_of(tag), tag))
    found = [tag for word in VARIETY for tag in tags if is_about(tag, (word,))]
    return next(iter(found + [tag for tag in tags if name_key(tag) == "name"]), None)
