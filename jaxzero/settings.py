"""What the settings of all layers share: a base class and a few checked number types."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from jaxzero.errors import UsageError, suggest


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("input should be a number")
    return value


_NUMBER = BeforeValidator(_not_a_flag)
Whole = Annotated[int, Field(ge=0, lt=2**31), _NUMBER]
Count = Annotated[int, Field(ge=1, lt=2**31), _NUMBER]
Amount = Annotated[float, Field(ge=0), _NUMBER]
Positive = Annotated[float, Field(gt=0), _NUMBER]
Share = Annotated[float, Field(ge=0, le=1), _NUMBER]
# Letter case counts only in FILE.py:Class.
Name = Annotated[str, AfterValidator(lambda name: name if ":" in name else name.strip().lower())]


class Settings(BaseModel):
    """One table of a config: frozen, validated, and closed to unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Builds the settings, or raises a UsageError that names each key at fault."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise explain(error, list(cls.dotted_keys())) from None

    @classmethod
    def dotted_keys(cls) -> Iterator[str]:
        for name, field in cls.model_fields.items():
            if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
                yield from (f"{name}.{key}" for key in field.annotation.dotted_keys())
            else:
                yield name


def explain(error: ValidationError, keys: list[str]) -> UsageError:
    """Words pydantic's findings for a user, who may have meant one of `keys`."""
    lines = []
    for fault in error.errors():
        path, value = [*map(str, fault["loc"])], fault["input"]
        reason = fault["msg"].removeprefix("Value error, ")
        if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            while isinstance(value, dict) and value:
                name, value = next(iter(value.items()))
                path.append(name)
            key = ".".join(path)
            misplaced = [known for known in keys if known.endswith(f".{path[-1]}")]
            lines.append(f"Unknown key {key!r}. {suggest(key, misplaced or keys)}".strip())
        elif path:
            lines.append(f"{'.'.join(path)} cannot be {value!r}: {reason[0].lower()}{reason[1:]}.")
        else:
            lines.append(reason)
    return UsageError("\n".join(lines))
