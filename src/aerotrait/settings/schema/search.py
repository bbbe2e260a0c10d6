"""The settings of a model search, shared by experiments and `aerotrait compare`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from aerotrait.core.errors import suggestion
from aerotrait.settings.schema.base import Settings, Text, as_list
from aerotrait.settings.schema.studies import SEARCHES


def _short_for(key: str) -> BeforeValidator:
    """Let a bare word stand for a block with that one key."""
    return BeforeValidator(lambda given: {key: given} if isinstance(given, str) else given)


def _named(given: Any) -> Any:
    """Methods as a list of blocks with a name, from `svr`, `[svr]` or `{svr: {tuning: grid}}`."""
    if given is None:
        return None
    blocks: list[Any] = []
    for item in as_list(given):
        if isinstance(item, dict) and all(isinstance(v, dict | None) for v in item.values()):
            blocks += [{"name": name, **(options or {})} for name, options in item.items()]
        else:
            blocks.append({"name": item} if isinstance(item, str) else item)
    return blocks


class Range(Settings):
    """The values between two limits. Two whole numbers give whole numbers."""

    low: int | float
    """The lowest value."""
    high: int | float
    """The highest value."""
    log: bool = False
    """Spread the values evenly on a logarithmic scale."""
    step: int | float | None = Field(None, gt=0)
    """The distance between values. Without it, a grid takes `points` values."""
    points: int = Field(3, ge=2, le=1000)
    """How many values a grid takes from a range that has no `step`."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high.")
        if self.log and (self.low <= 0 or self.step):
            raise ValueError("A log range needs a low above 0, and takes no step.")
        return self


class Tuning(Settings):
    """How an algorithm's settings are chosen, always in the inner folds."""

    method: Literal["fixed", "grid", "tpe"] = "fixed"
    """`fixed` tunes nothing, `grid` tries every combination, `tpe` is Optuna's Bayesian search."""
    trials: int = Field(20, ge=1, le=10_000)
    """How many settings `tpe` tries, for each candidate and outer fold."""


class Algorithm(Settings):
    """An algorithm. Its name alone will do, as in `algorithms: [plsr, svr]`."""

    name: str
    """A built-in name, or the import path of a scikit-learn estimator."""
    label: Text | None = None
    """Its name in the results. Needed to compare one algorithm under two settings."""
    settings: dict[str, Any] = {}
    """Arguments of the estimator, which replace the defaults and are not tuned."""
    tuning: Annotated[Tuning, _short_for("method")] | None = None
    """The default is the experiment's `tuning`, or `grid` if only a `space` is given."""
    space: dict[str, Annotated[list[Any], Field(min_length=1)] | Range] | None = None
    """The values to try for each argument, as a list or a range. Replaces the default space."""
    scale_target: bool = True
    """Standardise the trait before fitting, so that results do not depend on its unit."""


class Selector(Settings):
    """A ranking of features, of which the first few are used. Its name alone will do."""

    name: str
    """`pearson`, `rfe`, `cfs`, `mrmr`, `gra`, or `none` for all features."""
    counts: (
        Literal["cfs"]
        | Annotated[list[PositiveInt], BeforeValidator(as_list), Field(min_length=1)]
        | None
    ) = None
    """The numbers of features to try, or `cfs` for as many as CFS keeps. The default is 1, 2, 4,
    ... 64 and all. CFS finds its own number."""
    choose: Literal["best", "fewest", "forest"] = "best"
    """The count with the best inner score, or the fewest features within 95% of that score.
    `forest` takes the best count of a random forest, and tunes every algorithm at that alone."""
    measure: Literal["pearson", "symmetric_uncertainty"] | None = None
    """How CFS measures association. The default is `pearson`, and the other for classes."""


class Validation(Settings):
    """How samples are held out. A scheme's name alone will do, as in `validation: spatial`."""

    scheme: str = "auto"
    """`spatial`, `random`, `stratified`, `group`, `leave_out` or `holdout`. `auto` holds out
    whole trials where there are more than two, and spatial blocks otherwise."""
    group: Text | None = None
    """A tag, such as variety, whose values each stay on one side of every split."""
    leave_out: Text | None = None
    """A tag, such as trial, year or stage, whose values are held out one at a time."""
    folds: int = Field(5, ge=2, le=100)
    """The number of folds or blocks."""
    inner_folds: int | None = Field(None, ge=2, le=100)
    """The number of inner folds. The default reuses the other outer folds, which halves the
    fits."""
    buffer_m: float = Field(0, ge=0, allow_inf_nan=False)
    """Training plots whose centre is this close to a held-out plot's are left out of that fit."""
    test_share: float = Field(0.2, gt=0, lt=1)
    """The share of plots, or of the values of `group`, that `holdout` keeps for the test."""
    beside: Annotated[
        list[Literal["random", "stratified", "spatial"]], BeforeValidator(as_list)
    ] = ["random"]
    """Other schemes under which every candidate is also scored, for comparison."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.group and (self.leave_out or self.scheme not in ("auto", "group", "holdout")):
            raise ValueError("group goes with the scheme group or holdout. Remove one of the two.")
        if self.leave_out and self.scheme not in ("auto", "leave_out"):
            raise ValueError(f"leave_out does not go with {self.scheme}. Remove one of the two.")
        if self.scheme in ("group", "leave_out") and not (self.group or self.leave_out):
            raise ValueError(f"Name the tag, as in validation: {{{self.scheme}: variety}}.")
        return self


class Explanations(Settings):
    """How much work goes into explaining the model."""

    repeats: int = Field(30, ge=2, le=1000)
    """How often each feature and family is shuffled."""
    features: PositiveInt = 300
    """The most features to shuffle one by one. Those with the largest SHAP values go first."""
    samples: int = Field(200, ge=10)
    """The most samples to explain."""


class Search(Settings):
    """The candidates, and how they are compared."""

    # Plans and cards hold the keys that it stands for.
    study: Text | None = Field(None, exclude=True)
    """The full search of `soybean-traits`, `wheat-spad`, `soybean-lodging`, `tea-physiology` or
    `rye-biomass`. A key beside it replaces the study's, which replaces one under `defaults`."""
    groups: dict[Text, Annotated[list[Text], BeforeValidator(as_list)]] | None = None
    """Named sets of families or feature patterns. The default is G1 to G8."""
    selectors: Annotated[list[Selector], BeforeValidator(_named)] = []
    """Feature selectors to compare. The default uses every feature of a group."""
    resamplers: Annotated[list[str] | None, BeforeValidator(as_list)] = None
    """Remedies for imbalanced classes, which are always compared with no resampling. The default
    for classes is `class_weights`."""
    categorical: Annotated[list[Text], BeforeValidator(as_list)] | None = None
    """Features that hold codes of categories, for `smote_nc`. The default is those that hold only
    0 and 1."""
    algorithms: Annotated[list[Algorithm] | None, BeforeValidator(_named)] = None
    """The algorithms to compare. The default is a quick set that suits the kind of trait."""
    bound_features: bool = True
    """Rein in a feature value that lies over one standard deviation outside the training range, to
    at most three, keeping the order of plots. Without it, one odd pixel can give a wild value."""
    tuning: Annotated[Tuning, _short_for("method")] = Tuning()
    """`fixed`, `grid` or `tpe`, for every algorithm that does not say otherwise."""
    validation: Annotated[Validation, _short_for("scheme")] = Validation()
    """How samples are held out. The headline is always the nested estimate under this scheme."""
    rule: Literal["ensemble", "winner"] = "ensemble"
    """Average the best candidates, or keep the one that most outer folds select."""
    ensemble_size: int = Field(10, ge=1, le=100)
    """The most candidates that an ensemble averages."""
    ensemble_margin: float = Field(0.07, ge=0, allow_inf_nan=False)
    """How far, as a share, a member's inner error may exceed the best candidate's. The error is
    RMSE, or 1 − `class_metric`."""
    class_metric: Literal["kappa", "weighted_kappa", "balanced_accuracy", "macro_f1"] = "kappa"
    """What the inner folds maximise for classes. For a quantity they minimise RMSE."""
    level: float = Field(0.9, ge=0.5, lt=1)
    """The share of plots that intervals and prediction sets are to cover."""
    treatments: Annotated[list[Text], BeforeValidator(as_list)] = []
    """Tags, such as nitrogen, whose effect the model is meant to see. Skill is judged across their
    groups, but within those of any other tag that explains the trait."""
    repeat_over: Annotated[list[Text], BeforeValidator(as_list)] = []
    """Tags, such as stage and altitude. The search is repeated for each of their values, and
    compared with the search across all of them, which gives the model."""
    errors_by: (
        Annotated[list[Annotated[list[Text], BeforeValidator(as_list)]], BeforeValidator(as_list)]
        | None
    ) = None
    """Tags to break the errors down by; `[site, [site, stage]]` also crosses two. The default is
    each tag with 2 to 20 values."""
    explain: Explanations | bool = True
    """Permutation importance and SHAP values. `false` skips them."""

    @model_validator(mode="before")
    @classmethod
    def _with_study(cls, given: Any) -> Any:
        if not isinstance(given, dict) or (study := given.get("study")) is None:
            return given
        if str(study) not in SEARCHES:
            raise ValueError(f'There is no study "{study}". {suggestion(str(study), SEARCHES)}')
        return SEARCHES[study] | given
