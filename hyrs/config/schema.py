"""Between the settings' dataclasses and plain JSON or TOML values."""

from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

T = TypeVar("T")

Count = Annotated[int, Field(ge=0)]
Size = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
BY_KIND = Field(discriminator="kind")


def parse(kind: type[T], values: object) -> T:
    """Raises a ValueError that names each key that is unknown, missing or out of range."""
    try:
        parsed: T = _adapter(kind).validate_python(values, extra="forbid")  # type: ignore[arg-type]
    except ValidationError as error:
        raise ValueError("; ".join(map(_fault, error.errors()))) from error
    return parsed


def plain(settings: object) -> dict[str, Any]:
    return dict(_adapter(type(settings)).dump_python(settings, mode="json"))  # type: ignore[arg-type]


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _fault(error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "unexpected_keyword_argument":
        return f"there is no setting {key}"
    message = error["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
