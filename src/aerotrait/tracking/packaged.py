"""A trained model in MLflow's format, with its card. Maps and servers predict through it alike."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature, infer_signature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import write_json
from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.features.season.lining import flight_columns
from aerotrait.features.season.stacked import LABELS, stacked_season
from aerotrait.modelling.model.predictors import Predictor
from aerotrait.modelling.model.trait_model import TraitModel
from aerotrait.tracking.card import CARD, CONTENT, Card
from aerotrait.tracking.carried import USERS_CODE
from aerotrait.tracking.carrying import write_wrapping

_ESTIMATOR = "estimator"
_TRAINED = "trained.parquet"
_OUT_OF_FOLD = "out_of_fold.parquet"


@dataclass(frozen=True)
class PackagedModel:
    card: Card
    estimator: TraitModel
    out_of_fold: pd.DataFrame
    """The nested predictions of the plots that it was trained on."""
    trained: pd.DataFrame
    """Every sample that it was trained on, with its value under `observed`."""

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        return self.estimator.predict(features)

    def save(self, folder: Path, example: pd.DataFrame) -> None:
        """Write an MLflow model. Some rows of features give the signature its outputs."""
        columns, axis = self.estimator.feature_names, self.card.season_axis
        inputs = [ColSpec("double", name, required=not axis) for name in columns]
        if axis:
            # MLflow passes on no column that is not listed, and a request has either form.
            flown = (name for name in flight_columns(axis, columns) if name not in columns)
            inputs += [ColSpec("double", name, required=False) for name in flown]
            # From a CSV, plot 1.10 would otherwise be answered as plot 1.1.
            inputs.append(ColSpec("string", "plot_id", required=False))
            inputs += [ColSpec(AnyType(), n, required=False) for n in LABELS if n != "plot_id"]

        content = new_model(
            folder, Schema([*inputs]), self.predict(example), _predictors(self.estimator)
        )
        write_json(self.card.model_dump(mode="json"), content / CARD)
        write_parquet(self.out_of_fold, content / _OUT_OF_FOLD)
        write_parquet(self.trained, content / _TRAINED)
        self.estimator.save(content / _ESTIMATOR)

    @classmethod
    def load(cls, content: Path) -> Self:
        return cls(
            Card.read(content),
            TraitModel.load(content / _ESTIMATOR),
            read_parquet(content / _OUT_OF_FOLD),
            read_parquet(content / _TRAINED),
        )


def new_model(
    folder: Path, inputs: Schema, answers: pd.DataFrame, predictors: Iterable[Predictor] = ()
) -> Path:
    """Start an MLflow model, and give the folder for its content."""
    model = Model(signature=ModelSignature(inputs, infer_signature(answers).inputs))
    write_wrapping(folder, model, predictors)
    (folder / CONTENT).mkdir(parents=True)
    return folder / CONTENT


def rewrap(stored: Path, folder: Path) -> list[str]:
    """Today's code and requirements for the content of a model of any release.

    Gives the modules of the user's that it needs, and that cannot be found here.
    """
    is_trained = (estimator := stored / CONTENT / _ESTIMATOR).exists()
    if (stored / USERS_CODE).exists():
        # The user's code may have changed or gone since, so it keeps what it was trained with.
        files = (file for file in stored.iterdir() if file.is_file())
        folder.mkdir(exist_ok=True)
        for file in files:
            shutil.copyfile(file, folder / file.name)
        return []
    predictors = _predictors(TraitModel.load(estimator)) if is_trained else []
    return write_wrapping(folder, Model.load(str(stored)), predictors)


def _predictors(model: TraitModel) -> list[Predictor]:
    ensembles = (model.final, *model.fold_models)
    return [member.fitted.predictor for each in ensembles for member in each.members]


class Answer(pd.DataFrame):
    """MLflow's server sends `to_dict` as JSON, which has neither NaN nor infinity."""

    def to_dict(self, *args: Any, **options: Any) -> Any:
        finite = self.replace([np.inf, -np.inf], np.nan)
        return finite.astype(object).where(finite.notna(), None).to_dict(*args, **options)


class _Served(PackagedModel):
    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        axis, columns = self.card.season_axis, self.estimator.feature_names
        try:
            if not axis or features.columns.isin(columns).any() or "plot_id" not in features:
                return Answer(super().predict(features))
            return Answer(super().predict(stacked_season(features, axis, columns)).reset_index())
        except AerotraitError as error:
            raise refusal(str(error)) from None


def refusal(words: str) -> MlflowException:
    """MLflow's server passes on the words of its own errors only."""
    return MlflowException.invalid_parameter_value(words)


def _load_pyfunc(data_path: str) -> PackagedModel:
    """MLflow calls this through the entry point, and for models of format 1 in this module."""
    return _Served.load(Path(data_path))
