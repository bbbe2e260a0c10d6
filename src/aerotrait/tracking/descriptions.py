"""The descriptions that MLflow shows of experiments, runs, models and versions, in Markdown."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.core.wording import SIMULATED, counted, metric_name, score
from aerotrait.tracking.card import Card, Lineage
from aerotrait.tracking.origin import UNCOMMITTED, Origin

NOTE_TAG = "mlflow.note.content"
FIGURE = "observed_predicted.png"
ANALYSES = (
    "Variety analyses: a run for each trial, map and selection, with each trait's heritability "
    "and reliability. The varieties' estimates are among a run's artifacts."
)
_LONGEST = 5000
_CANDIDATES_SHOWN = 10
_KINDS = {"plot layer": "Plot layers", "field book": "Field books", "flight": "Flights"}
_REVISION = "- **DVC revision:** "
_GOING_BACK = (
    "The DVC revision is a commit that holds these data: `git checkout` it, then run `dvc "
    "checkout`. If there is none yet, commit the project and run `aerotrait models`. The tag "
    "`git_commit` is where the project stood, and `git_changes` what differed from that."
)


def of_experiment(card: Card, links: Mapping[str, str]) -> str:
    metric = card.metrics.main_metric
    return _joined(
        f"{_subject(card)} Each training is a run, with its candidates under it.",
        f"A training's `{metric}` is the one to quote. A candidate's `{metric}` is from the same "
        f"held-out plots, so sort by it. `random_{metric}`, `inner_{metric}` and `train_{metric}` "
        "flatter.",
        _links(links),
    )


def of_model(card: Card | Lineage) -> str:
    if isinstance(card, Lineage):
        return _text(f"{card.only_for} It gives {card.trait_name} by plot.")
    return f"{_subject(card)} Maps use the champion, and the challenger is the latest training."


def of_version(card: Card | Lineage, origin: Origin) -> str:
    """It names no run, so it holds in every copy of the registry."""
    export = f"`aerotrait models {card.name}/VERSION --export FOLDER` makes it run anywhere."
    run = f"Its source run has the {'scores' if isinstance(card, Lineage) else 'figures'}."
    return _joined(*_about(card, origin), f"{run} {export}", _GOING_BACK)


def of_adaptation(card: Lineage, origin: Origin) -> str:
    scores = "Its scores are on that trial's measured plots: `adapted_*`, and `parent_*` before."
    return _joined(*_about(card, origin), scores, _GOING_BACK)


def of_training(
    card: Card, origin: Origin, figure_of: str | None, candidates: str, links: Mapping[str, str]
) -> str:
    """`figure_of` is the ID of the run, if that has its figures."""
    figure = f"![Held-out predictions](get-artifact?path={FIGURE}&run_uuid={figure_of})"
    back = "" if origin.is_table else _GOING_BACK
    return _joined(*_about(card, origin), back, candidates, _links(links), figure * bool(figure_of))


def of_candidate(name: str, scheme: str, metric: str, failure: str | None) -> str:
    if failure:
        return _text(f"{name} failed: {failure}")
    return (
        f"{_text(name)}: `{metric}` is under {scheme} validation. The best of many is partly "
        "lucky, so quote the parent run. Its duration is that of the search, which they share."
    )


def of_analysis(name: str) -> str:
    return f"The varieties of the {_text(name)}. Their estimates are among the artifacts."


def with_revision(description: str, revision: str = UNCOMMITTED) -> str:
    """The same words, whoever wrote them, with another commit.

    >>> with_revision("Ours.\\n- **DVC revision:** uncommitted", "0b11a8f").split()[-1]
    '0b11a8f'
    """
    return re.sub(rf"(?<={re.escape(_REVISION)})\w+", revision, description)


def candidate_table(card: Card, comparison: pd.DataFrame, addresses: Mapping[str, str]) -> str:
    """The leading candidates, each linked to its run if it has one."""
    metric, scheme = card.metrics.main_metric, card.metrics.validation
    rows = comparison[comparison["validation"].eq(scheme) & comparison["candidate"].ne("baseline")]
    scores = rows.reindex(columns=["candidate", metric]).set_index("candidate")[metric].dropna()
    lines = [f"| Candidate | {metric_name(metric)}, {scheme} | In the model |", "|---|---|---|"]
    for name, value in scores.nlargest(_CANDIDATES_SHOWN).items():
        label = f"[{_text(name)}]({addresses[name]})" if name in addresses else _text(name)
        lines.append(f"| {label} | {score(value)} | {'yes' * (name in card.metrics.members)} |")
    return "\n".join(lines)


def _subject(card: Card) -> str:
    unit = f" ({card.trait.unit})" if card.trait.unit else ""
    label = f", from {SIMULATED}" if card.simulated else ""
    return _text(f"Models of {card.trait_name}{unit}{label}.")


def _about(card: Card | Lineage, origin: Origin) -> Iterator[str]:
    if isinstance(card, Lineage):
        yield _text(f"{card.origin} {card.tags()['accuracy']}")
        yield "\n".join(_sources(origin))
        return
    metrics, members = card.metrics, list(card.metrics.members)
    model = members[0] if len(members) == 1 else f"the mean of {listing(members, 10)}"
    yield _text(f"{card.trait_name}: {metrics.headline}.")
    lines = [
        f"- **Model:** {_text(model)}, from {counted(metrics.n_candidates, 'candidate')}",
        f"- **Samples:** {metrics.n_samples:,} from {counted(metrics.n_plots, 'plot')}, with the "
        f"digest {card.data_digest[:8]}",
    ]
    yield "\n".join([*lines, *_sources(origin)])


def _sources(origin: Origin) -> Iterator[str]:
    for kind in dict.fromkeys(source.kind for source in origin.sources):
        names = listing((each.name for each in origin.sources if each.kind == kind), 20)
        yield f"- **{_KINDS.get(kind, kind.capitalize())}:** {_text(names)}"
    if not origin.is_table:
        yield _REVISION + UNCOMMITTED
    if origin.unversioned:
        names = _text(listing(origin.unversioned, 20))
        yield f"- **Not kept by DVC, so that revision may lack them:** {names}"


def _links(links: Mapping[str, str]) -> str:
    return " · ".join(f"[{_text(label)}]({address})" for label, address in links.items())


def _text(words: object) -> str:
    """Users' names stay text.

    >>> _text("<img src=x> a|b [c](d)")
    '&#60;img src=x&#62; a&#124;b &#91;c&#93;(d)'
    """
    flat = " ".join(str(words).split()).replace(f"[{SIMULATED}]", f"({SIMULATED})")
    return re.sub(r"[<>&\[\]*`|\\~]|(?<!\w)_", lambda sign: f"&#{ord(sign[0])};", flat)


def _joined(*paragraphs: str) -> str:
    """As many as MLflow has room for."""
    given: Iterable[str] = filter(None, paragraphs)
    texts = accumulate(given, lambda text, more: f"{text}\n\n{more}")
    return max((text for text in texts if len(text) <= _LONGEST), key=len, default="")
