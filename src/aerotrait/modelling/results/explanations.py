"""What the retained model relies on: permutation importance and SHAP values.

Both describe the model as refitted on all samples, on those samples. They are no measure of
accuracy, and features that move together share their credit.
"""

import numpy as np
import pandas as pd

from aerotrait.core.parallel import parallel_map
from aerotrait.core.threads import quietly_on_one_thread
from aerotrait.modelling.model.fitted import Ensemble, Member
from aerotrait.modelling.results.shapley import affordable_rows, shap_values
from aerotrait.modelling.samples import Samples, feature_matrix
from aerotrait.settings.feature_names import FeatureName
from aerotrait.settings.schema.search import Explanations

_FEATURES_LISTED = 30
_FEWEST_ROWS = 10
_ROUGH_ROWS = 250
_ROUGH_REPEATS = 5


@quietly_on_one_thread()
def explain(
    model: Ensemble, samples: Samples, settings: Explanations, seed: int
) -> dict[str, pd.DataFrame]:
    """The tables `importance` (every feature of the model), `family_importance` and `shap`."""
    rng = np.random.default_rng(seed)
    drawn = rng.permutation(len(samples))[: settings.samples]
    affordable = min(len(drawn), *(affordable_rows(m.fitted.predictor) for m in model.members))
    explained = samples.take(np.sort(drawn[: max(int(affordable), _FEWEST_ROWS)]))
    values = model_shap(model, explained.features, seed)
    table = pd.DataFrame({"feature": model.feature_names})
    table["family"] = [FeatureName.parse(name).family or "other" for name in model.feature_names]
    table["mean_abs_shap"] = np.abs(values).mean(axis=(0, 2))
    table = table.sort_values("mean_abs_shap", ascending=False, kind="stable")
    some = samples.take(np.sort(drawn))
    orders = _orders(some, settings.repeats, rng)
    singles = [[name] for name in table["feature"][: settings.features]]
    each = shuffling_loss(model, some, singles, orders).set_axis(table.index[: len(singles)])
    members = table.groupby("family")["feature"].agg(list)
    families = shuffling_loss(model, some, list(members), orders)
    families.insert(0, "family", members.index)
    families.insert(1, "n_features", members.map(len).to_numpy())
    return {
        "importance": _by_importance(table.join(each)),
        "family_importance": _by_importance(families),
        "shap": _shap_table(model, explained, values, table.index[:_FEATURES_LISTED]),
    }


@quietly_on_one_thread()
def rough_importance(model: Ensemble, samples: Samples, seed: int) -> np.ndarray:
    """The permutation importance of every feature from a few repeats: enough to weigh them by."""
    rng = np.random.default_rng(seed)
    some = samples.take(np.sort(rng.permutation(len(samples))[:_ROUGH_ROWS]))
    singles, orders = [[name] for name in model.feature_names], _orders(some, _ROUGH_REPEATS, rng)
    return shuffling_loss(model, some, singles, orders)["importance"].to_numpy()


def _by_importance(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _prepared(member: Member, features: pd.DataFrame) -> np.ndarray:
    return member.fitted.preparation.apply(feature_matrix(features[member.columns]))


def model_shap(model: Ensemble, features: pd.DataFrame, seed: int) -> np.ndarray:
    """Rows × `model.feature_names` × outputs, in the trait's unit or as probabilities."""
    names = pd.Index(model.feature_names)
    total = np.zeros((len(features), len(names), len(model.members[0].fitted.decoding.offset)))

    def of_member(member: Member) -> np.ndarray:
        values = shap_values(member.fitted.predictor, _prepared(member, features), seed)
        return values @ member.fitted.decoding.matrix / len(model.members)

    results = list(parallel_map(of_member, model.members, "SHAP values", threads=True))
    for values, member in zip(results, model.members, strict=True):
        total[:, names.get_indexer(member.columns)] += values
    return total


def shuffling_loss(
    model: Ensemble, samples: Samples, blocks: list[list[str]], orders: np.ndarray
) -> pd.DataFrame:
    """The mean and standard deviation of the R² that a model loses, when each block of features
    is shuffled among the samples into each of the `orders`.

    For classes it is the R² of the probabilities (the Brier skill score), which unlike accuracy
    also moves when no predicted class does.
    """

    def changes(member: Member) -> tuple[list[int], np.ndarray | float]:
        """Which blocks a member reads, and how shuffling each moves the model's outputs."""
        position = {name: number for number, name in enumerate(member.columns)}
        columns = [[position[name] for name in block if name in position] for block in blocks]
        if not (used := [number for number, block in enumerate(columns) if block]):
            return used, 0.0
        predictor, X = member.fitted.predictor, _prepared(member, samples.features)
        shuffled = predictor.shuffled(X, [np.array(columns[n]) for n in used], orders)
        moved = (shuffled - predictor.predict(X)) @ member.fitted.decoding.matrix
        return used, moved / len(model.members)

    truth, outputs = samples.truth, model.outputs(samples.features)
    errors = np.tile(outputs - truth, (len(blocks), len(orders), 1, 1))
    for used, moved in parallel_map(changes, model.members, "Importance", threads=True):
        errors[used] += moved
    added = (errors**2).sum(axis=(2, 3)) - ((outputs - truth) ** 2).sum()
    loss = added / (((truth - truth.mean(axis=0)) ** 2).sum() or 1)
    return pd.DataFrame({"importance": loss.mean(axis=1), "importance_sd": loss.std(axis=1)})


def _orders(samples: Samples, repeats: int, rng: np.random.Generator) -> np.ndarray:
    return np.array([rng.permutation(len(samples)) for _ in range(repeats)])


def _shap_table(
    model: Ensemble, samples: Samples, values: np.ndarray, listed: pd.Index
) -> pd.DataFrame:
    """The leading features one by one, then the others and the base: they sum to the prediction."""
    names = [model.feature_names[position] for position in listed]
    total, shown = values.sum(axis=1), values[:, listed]
    rest = [total - shown.sum(axis=1), model.outputs(samples.features) - total]
    shares = np.concatenate([shown, np.stack(rest, axis=1)], axis=1)
    row, feature, output = np.indices(shares.shape).reshape(3, -1)
    table = samples.info[samples.naming].iloc[row].reset_index(drop=True)
    if samples.classes:
        table["class"] = np.array(samples.classes)[output]
    table["feature"] = np.array([*names, "(other features)", "(base value)"])[feature]
    raw = np.pad(feature_matrix(samples.features[names]), [(0, 0), (0, 2)], constant_values=np.nan)
    return table.assign(value=raw[row, feature], shap=shares.ravel())
