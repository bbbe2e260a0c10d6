"""What every section of the schema shares."""

import datetime as dt
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    PlainSerializer,
    SerializationInfo,
    ValidationInfo,
    WrapValidator,
    model_validator,
)

from aerotrait.core.errors import suggestion
from aerotrait.core.remote import ObjectPath, is_address, object_path


class Settings(BaseModel):
    """A block of params.yaml. The docstring under a key is its entry in the reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            valid = [field.alias or key for key, field in cls.model_fields.items()]
            unknown = [key for key in given if key not in valid]
            if unknown:
                raise ValueError(
                    " ".join(f'Unknown key "{key}". {suggestion(key, valid)}' for key in unknown)
                )
        return given

    def input_files(self) -> list[Path]:
        """Every file or folder that these settings name, at any depth."""
        return list(dict.fromkeys(_paths(self)))


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, BaseModel):
        yield from _paths(dict(value))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)


def _name(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(
            f"{value} is read as a date or number, not a name, and DVC would skip it silently. "
            f'Put it in quotes ("{value}") or start it with a letter.'
        )
    if not re.fullmatch(r"\w[\w-]{0,79}", value):
        raise ValueError(
            f'"{value}" cannot be a name. Use up to 80 letters, digits, _ and -, without spaces '
            "or dots."
        )
    return value


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | dt.date) else value


def _date(value: Any) -> Any:
    # Pydantic would read a bare number as seconds since 1970.
    if isinstance(value, dt.date) or re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
        return value
    raise ValueError(f'{value} is not a date. Write year-month-day in quotes, as "2025-06-30".')


def _path(value: Any) -> Any:
    if is_address(value):
        raise ValueError("Only a raster can be read from an address. Copy this one into data/.")
    # A params.yaml written on Windows has to work on a colleague's Linux machine too.
    return PureWindowsPath(value).as_posix() if isinstance(value, str) and "\\" in value else value


def _in_context(path: Path, info: ValidationInfo | SerializationInfo) -> Path:
    """The `context` of reading or dumping settings is a function to pass their paths through."""
    return info.context(path) if info.context else path


def _path_or_object(value: Any, as_path: Callable[[Any], Path]) -> Path:
    if isinstance(value, ObjectPath):
        return value
    return object_path(value) if is_address(value) else as_path(value)


def as_list(value: Any) -> Any:
    """A validator that lets a single item stand for a list of one."""
    return value if value is None or isinstance(value, list | tuple) else [value]


Name = Annotated[str, BeforeValidator(_name)]
"""A key that becomes part of a stage name and a file name."""
Text = Annotated[str, BeforeValidator(_text)]
"""Text that YAML may have read as a number: an ID, a tag's value, a column's name."""
Turn = Annotated[FiniteFloat, Field(ge=-10, le=10, exclude_if=lambda own: own == 0)]
Stretch = Annotated[FiniteFloat, Field(ge=0.9, le=1.1, exclude_if=lambda own: own == 1)]
Date = Annotated[dt.date, BeforeValidator(_date)]
InputPath = Annotated[
    Path,
    BeforeValidator(_path),
    AfterValidator(_in_context),
    PlainSerializer(lambda path, info: _in_context(path, info).as_posix(), str, when_used="json"),
]
"""A file or folder of the user's. Its content decides which stages run again."""
RasterPath = Annotated[InputPath, WrapValidator(_path_or_object)]
"""The same, or the s3:// address of a GeoTIFF."""
FlightChoice = (
    Annotated[list[Name], BeforeValidator(as_list)]
    | dict[str, Annotated[list[Text], BeforeValidator(as_list)]]
)
"""Flights by name, or by the values their tags may have."""
