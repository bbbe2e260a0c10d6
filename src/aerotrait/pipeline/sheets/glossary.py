"""What each column of a workbook means, and how many digits it can bear."""

from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

Form = Literal["trait", "error", "share", "whole", "digits", "measured"]
"""To the trait's error, to two digits, to two decimals or none, or to three or six digits."""


class Term(NamedTuple):
    meaning: str
    form: Form = "digits"


OWN_TAG = "From your plot layer, field book or params.yaml."
COULD_RANK = "The ranks that it could truly have. It lies among them 9 times in 10."

_EVERYWHERE = {
    "trial": Term("The trial."),
    "plot_id": Term("The plot's ID."),
    "flight": Term("The flight or scene. A model of the whole season uses the rows of the last."),
    "date": Term("The day."),
    "variety": Term("The variety, line or entry."),
    "simulated": Term("The data are simulated, and say nothing of a real field."),
}
_OF_RESULTS = {
    "trait": Term("The trait."),
    "unit": Term("The trait's unit. Classes count from 0, for the lowest."),
    "model": Term("The model that the values come from."),
    "group": Term("Trials that share no variety cannot be compared. Each group is ranked apart."),
    "rank": Term("1 is the best."),
    "rank_best": Term("The best rank that it could truly have."),
    "rank_worst": Term("The worst rank that it could truly have."),
    "decision": Term(
        "keep: selected, and likely to deserve it. borderline: selected with less than an even "
        "chance of that, or left out with one in four or more. drop: any other. check: takes no "
        "place. no data: nothing is known of it."
    ),
    "fails": Term("The traits in which it breaks a limit of the selection."),
    "lacks": Term("The traits of which nothing is known. It counts as average in those."),
    "estimate": Term(
        "The variety's likeliest true value (BLUP): freed of the field's trend, and drawn towards "
        "the mean the less is known of it.",
        "trait",
    ),
    "lower": Term("The low end of the interval that is likely to hold the true value.", "trait"),
    "upper": Term("The high end of that interval.", "trait"),
    "blue": Term("Its mean from the measurements alone, freed of the trend (BLUE).", "trait"),
    "reliability": Term(
        "How much of the true differences between varieties is known: from 0, nothing, to 1, all.",
        "share",
    ),
    "reliability_measured": Term("The reliability without the drone.", "share"),
    "stability_sd": Term("How much it varies from trial to trial. Less is steadier.", "error"),
    "percent_of_checks": Term("The estimate, in percent of the checks' mean.", "whole"),
    "p_top": Term("The chance that it truly belongs among those to keep.", "share"),
    "p_beats_checks": Term("The chance that it is truly better than the best check.", "share"),
    "plots": Term("The number of plots."),
    "plots_measured": Term("How many of the plots were measured."),
    "trials": Term("The number of trials that it rests on."),
    "about": Term("What the note is about."),
    "notes": Term("What was found, and what to beware of."),
}
# On these, the user's own tags can have any other name.
_WITH_TAGS = ("plots", "parcels", "ranking", "to_measure")
# By sheet, where a name may be a pattern.
_BY_SHEET = {
    "varieties": {
        "standard_error": Term("The usual size of the estimate's error.", "error"),
        "blue_error": Term("The standard error of the BLUE.", "error"),
        "plots_outside_domain": Term("Its plots that are unlike those the model learned from."),
        "adjusted_for_block": Term("Whether replicates, blocks or treatments were allowed for."),
    },
    "trials": {
        "varieties": Term("The number of varieties."),
        "visits": Term("How many visits or flights were averaged."),
        "mean": Term("The trial's mean.", "trait"),
        "heritability": Term(
            "The share of the differences between varieties' measured means that is genetic.",
            "share",
        ),
        "variance_*": Term("The variance that is due to this source."),
        "cv_percent": Term("The standard deviation of a plot's error, in percent of the mean."),
        "sed": Term("The mean standard error of a difference between two varieties.", "error"),
        "reliability_all": Term("The reliability, had every plot been measured.", "share"),
        "plots_saved": Term("How many more measured plots would have added as much as the drone."),
        "unmeasured_by": Term("How unmeasured plots counted: by features, a model, or not at all."),
        "adjusted_for": Term("The parts of the design and the field that were allowed for."),
        "tags_unused": Term("Tags that were not allowed for, as they go with the variety."),
        "note": Term("What to beware of."),
    },
    "by_trial": {"*": Term("The variety's estimate from this trial alone.", "trait")},
    "gain": {
        "gain": Term("By how much the selected varieties should exceed the average one.", "trait"),
        "mean_selected": Term("The mean of the selected varieties.", "trait"),
        "mean_candidates": Term("The mean of all varieties but the checks.", "trait"),
        "mean_checks": Term("The mean of the checks.", "trait"),
    },
    "changes": {
        "selected": Term("Whether it has one of the places now."),
        "*_before": Term("The same at the last commit."),
    },
    "odd_records": {
        "source": Term("Where the record is written."),
        "value": Term("What is written there.", "measured"),
        "expected": Term("What the variety, the neighbours and any flights suggest."),
        "deviations": Term("How far it lies from that, in standard deviations.", "error"),
        "left_out": Term("Whether it was left out, as a typing error."),
    },
    "similar_names": {"may_be": Term("A name so like it that it may be the same variety.")},
    "to_measure": {
        "date": Term("Fill in the day on which you measured."),
        "*": Term("A column to fill in, or one of the plot's own tags.", "measured"),
    },
    "ranking": {
        **{name: _OF_RESULTS[name] for name in ("model", "lower", "upper")},
        **{name: _OF_RESULTS[name] for name in ("rank", "rank_best", "rank_worst")},
        "value": Term("The plot's value from the air. Classes count from 0.", "trait"),
        "measured": Term("What was measured by hand.", "measured"),
        "in_domain": Term("Whether the plot is like those that the model learned from."),
    },
    "learning_curve": {
        "source": Term("Whose measurements the expectation goes by."),
        "plots": Term("A number of plots to measure."),
        "r2": Term("The R² to expect on the other plots: 0 is a guess, and 1 perfect.", "share"),
        "r2_*": Term("The same in the worst, or the best, of the earlier trials.", "share"),
        "rmse": Term("The usual size of the error to expect.", "error"),
    },
    "models": {
        "column": Term("How the model's columns begin, on the sheet of plots."),
        "version": Term("Its version; see `aerotrait models`."),
        "level": Term("The share of plots that its intervals are meant to hold.", "measured"),
        "digest": Term("A fingerprint of the model."),
        "data_digest": Term("A fingerprint of the data that it learned from."),
        "git_commit": Term("The project's commit when it was trained."),
        "accuracy": Term("How it did on plots that it had not seen."),
        "adapted": Term("The versions of it that this map's measured plots gave."),
    },
    "plots": {
        "easting": Term("The plot's centre, in metres to the east.", "share"),
        "northing": Term("The plot's centre, in metres to the north.", "share"),
        "row": Term("The plot's row: your own, or else counted from the south or west."),
        "range": Term("The plot's range: your own, or else counted from the south or west."),
    },
    "parcels": {
        "parcel_id": Term("The parcel's ID."),
        "area_ha": Term("Its area in hectares."),
        "scene": Term("The satellite scene."),
        "clear_share": Term("The share of the parcel that the scene shows clear.", "share"),
    },
}
# What follows a model's name in the columns of a map.
ENDINGS = {
    "": Term("{name} as the model predicts it, without the plot's own measurement.", "trait"),
    "_measured": Term("{name} as it was measured by hand.", "measured"),
    "_lower": Term("The low end of the interval, which should hold {level} of values.", "trait"),
    "_upper": Term("The high end of that interval.", "trait"),
    "_set": Term("The classes that it could be. They should hold {level} of values."),
    "_probability_*": Term("The chance of this class.", "share"),
    "_in_domain": Term("Whether the plot is like those that the model learned from."),
    "_dissimilarity": Term("How unlike those plots it is. 0 is just like one of them.", "share"),
    "_uncorrected": Term("The prediction before this flight's measurements corrected it.", "trait"),
    "_in_range": Term("Whether the prediction is a possible value, by the trait's `range`."),
    "_z": Term("How far it lies above the flight's mean, in standard deviations.", "share"),
    "_rank": Term(
        "The plot's rank in {name} on this flight. 1 is the best, or the highest if you have not "
        "said which way is better."
    ),
    "_left_out": Term("Why the plot has no value."),
}
PARCEL_ENDINGS = {
    "": Term("The parcel's mean {name}, as the model predicts it.", "trait"),
    "_lower": ENDINGS["_lower"],
    "_upper": ENDINGS["_upper"],
    "_in_domain_share": Term("The share of its pixels like those the model learned from.", "share"),
    "_total*": Term("The total over the parcel's area, or an end of its interval."),
}


def term_of(sheet: str, column: str) -> Term:
    own = _BY_SHEET.get(sheet, {})
    shared = _EVERYWHERE | ({} if sheet in _WITH_TAGS else _OF_RESULTS)
    found = own.get(column) or shared.get(column) or matching(own, column)
    return found or Term(OWN_TAG, "measured")


def matching(terms: dict[str, Term], name: str) -> Term | None:
    return next((term for pattern, term in terms.items() if fnmatchcase(name, pattern)), None)
