"""Tables that show where the accuracy comes from, and where it fails."""

from collections import Counter
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve, roc_curve

from aerotrait.modelling.prediction_scores import confusion, full_scores, per_class, scores
from aerotrait.modelling.search.catalogue import NONE
from aerotrait.modelling.search.nested import Findings
from aerotrait.modelling.skill import holm, paired_test, sample_errors

_MOST_TAG_VALUES = 20
_Rival = tuple[dict[str, Any], np.ndarray]
"""Its labels, and its held-out outputs."""


def diagnostic_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    """Every table that applies to this search, by name."""
    strata = findings.design.stratum_tags
    tables = {
        "folds": fold_table(findings),
        "selection": selection_table(findings),
        "ablation": ablation_table(findings),
        "paired_tests": paired_table(findings),
        "feature_counts": count_table(findings),
        "feature_selection": feature_table(findings),
        "errors_by_tag": tag_table(findings),
        "within": scores_by(findings, strata) if strata else pd.DataFrame(),
        **(class_tables(findings) if findings.samples.classes else {}),
    }
    return {name: table for name, table in tables.items() if len(table)}


def fold_table(findings: Findings) -> pd.DataFrame:
    """What each outer fold chose, with its training beside its held-out scores."""
    rows, y = [], findings.samples.y
    for number, outer in enumerate(findings.nested.outer, start=1):
        train, test, outputs = outer.fold.train, outer.fold.test, outer.outputs()
        trained = {f"train_{k}": v for k, v in scores(y[train], outputs[train]).items()}
        sizes = {"fold": number, "n_train": train.sum(), "n_test": test.sum()}
        chosen = " + ".join(candidate.name for candidate in outer.chosen)
        rows.append({**sizes, "chosen": chosen, **scores(y[test], outputs[test]), **trained})
    return pd.DataFrame(rows)


def selection_table(findings: Findings) -> pd.DataFrame:
    """How many outer folds chose each candidate, group and so on, and its mean weight in them."""
    rows, outer = [], findings.nested.outer
    labels = {each: {"candidate": each.name, **each.parts} for each in findings.candidates}
    for level in labels[findings.leader]:
        folds = Counter(name for o in outer for name in {labels[c][level] for c in o.chosen})
        weights = dict.fromkeys((label[level] for label in labels.values()), 0.0)
        for each in outer:
            for candidate in each.chosen:
                weights[labels[candidate][level]] += 1 / (len(each.chosen) * len(outer))
        if len(weights) > 1 or level == "candidate":
            rows += [(level, n, folds[n], share) for n, share in Counter(weights).most_common()]
    return pd.DataFrame(rows, columns=["level", "name", "selections", "share"])


def _against_leader(findings: Findings, rivals: list[_Rival]) -> pd.DataFrame:
    """Each rival's scores, and the paired test of its errors against the leader's."""
    y, leader, rows = findings.tested.y, findings.leader, []
    reference = sample_errors(y, findings.nested.out_of_fold(leader))
    for labels, outputs in rivals:
        test = paired_test(sample_errors(y, outputs), reference, findings.design.units)
        if labels["candidate"] == leader.name:
            test["p_value"] = np.nan
        rows.append({**labels, **scores(y, outputs), "against": leader.name, **test})
    table = pd.DataFrame(rows)
    return table.assign(p_holm=holm(table["p_value"]))


def paired_table(findings: Findings) -> pd.DataFrame:
    """The baseline, the nested choice and every candidate against the leader."""
    rivals = {"baseline": findings.nested.baseline(), "selected": findings.outputs}
    rivals |= {each.name: findings.nested.out_of_fold(each) for each in findings.working}
    return _against_leader(findings, [({"candidate": k}, v) for k, v in rivals.items()])


def ablation_table(findings: Findings) -> pd.DataFrame:
    """The leader's method on each group."""
    leader, rivals = findings.leader, []
    for each in findings.working:
        if each.parts | {"group": leader.group} == leader.parts:
            labels = {"group": each.group, "candidate": each.name, "n_features": len(each.columns)}
            rivals.append((labels, findings.nested.out_of_fold(each)))
    return _against_leader(findings, rivals)


def count_table(findings: Findings) -> pd.DataFrame:
    """Each candidate's best inner score at each number of features, averaged over outer folds."""
    rows = []
    for each, (fold, outer) in product(findings.working, enumerate(findings.nested.outer)):
        study, chosen = outer.studies[each], outer.entries[each].variant.count
        for trial in study.trials:
            if (count := trial.variant.count) and not trial.failure:
                labels = {"candidate": each.name, **each.parts, "n_features": count, "fold": fold}
                found = {"inner_score": trial.scores[study.metric], "selections": count == chosen}
                rows.append(labels | found)
    if not rows:
        return pd.DataFrame()
    keys = list(rows[0])[:-3]
    best = pd.DataFrame(rows).groupby([*keys, "fold"]).max().groupby(keys)
    curve = best.agg({"inner_score": "mean", "selections": "sum"})
    return curve.assign(inner_score_sd=best["inner_score"].std()).reset_index()


def feature_table(findings: Findings) -> pd.DataFrame:
    """How many outer folds kept each feature, for each candidate with a selector."""
    rows, names, outer = [], findings.samples.features.columns, findings.nested.outer
    for candidate in findings.working:
        if candidate.selector.name != NONE:
            kept = Counter(at for own in outer for at in own.entries[candidate].columns)
            rows += [(candidate.name, names[column], n) for column, n in kept.most_common()]
    return pd.DataFrame(rows, columns=["candidate", "feature", "selections"])


def scores_by(findings: Findings, tags: list[str]) -> pd.DataFrame:
    """The nested scores within each combination of these tags."""
    tested, rows = findings.tested, []
    for members in tested.rows_by(tags):
        found = full_scores(tested.y[members], findings.outputs[members])
        values = tested.info[tags].iloc[members[0]].to_dict()
        rows.append({**values, "n_samples": len(members), **found})
    return pd.DataFrame(rows)


def tag_table(findings: Findings) -> pd.DataFrame:
    """`scores_by` for each set of tags, with the tags under `by` and their values under `value`."""
    info, errors_by = findings.tested.info, findings.search.errors_by
    few = [[tag] for tag in findings.tested.tags if 1 < info[tag].nunique() <= _MOST_TAG_VALUES]
    tables = []
    for tags in filter(None, few if errors_by is None else errors_by):
        table = scores_by(findings, tags)
        values = [" × ".join(map(str, row)) for row in table[tags].itertuples(index=False)]
        labels = pd.DataFrame({"by": " × ".join(tags), "value": values})
        tables.append(labels.join(table.drop(columns=tags)))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def class_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    """Scores by class, the confusion matrix in long form, and the ROC and precision curves."""
    y, outputs, names = findings.tested.y, findings.outputs, findings.samples.classes or []
    pairs = pd.DataFrame(product(names, names), columns=["observed", "predicted"])
    curves = []
    for number, (name, chance) in enumerate(zip(names, outputs.T, strict=True)):
        if 0 < (member := y == number).sum() < len(y):
            precision, recall, _ = precision_recall_curve(member, chance, drop_intermediate=True)
            points = {"roc": roc_curve(member, chance)[:2], "precision_recall": (recall, precision)}
            for curve, (across, up) in points.items():
                curves.append(pd.DataFrame({"curve": curve, "class": name, "x": across, "y": up}))
    return {
        "classes": pd.DataFrame({"class": names, **per_class(y, outputs)}),
        "confusion": pairs.assign(count=confusion(y, outputs).ravel()),
        "class_curves": pd.concat(curves, ignore_index=True) if curves else pd.DataFrame(),
    }
