"""Settings are frozen dataclasses that check themselves. `bin` makes a flag of each field."""

import dataclasses
import numbers
from dataclasses import dataclass
from typing import Any, ClassVar

from tf_sglstm.errors import InputError

# What a setting affects. That decides whether a change resumes a run, or starts another.
WEIGHTS = "weights"  # It cannot change under a checkpoint.
SCHEDULE = "schedule"  # It changes the weights, but sglstm-train may resume with another value.
LIMIT = "limit"  # When it rises, a run carries on. 0 is no limit.
DECODING = "decoding"  # It needs no training.
FILE = "file"  # A path. The file's content counts, and its name does not.
NOTHING = "nothing"


def option(
    default: Any,
    about: str,
    low: float | None = None,
    high: float | None = None,
    choices: tuple[str, ...] = (),
    affects: str = "",
) -> Any:
    """With no `high`, a number need only fit into 32 bits. `affects` defaults to the group's."""
    metadata = {"about": about, "low": low, "high": high, "choices": choices, "affects": affects}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    AFFECTS: ClassVar[str] = WEIGHTS

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, rules = getattr(self, field.name), field.metadata
            if isinstance(field.default, tuple):  # absl gives a list, and Python may give one word.
                value = (value,) if isinstance(value, str) else tuple(value)
            elif type(field.default) in (int, float):
                value = _number(field.name, value, type(field.default))
            object.__setattr__(self, field.name, value)
            for item in value if isinstance(value, tuple) else [value]:
                if wanted := _wanted(item, rules["low"], rules["high"], rules["choices"]):
                    raise InputError(f"--{field.name} must be {wanted}, but is {item!r}.")

    def affecting(self, *effects: str) -> dict[str, Any]:
        """The settings that have one of these effects."""
        return {
            field.name: getattr(self, field.name)
            for field in dataclasses.fields(self)
            if (field.metadata["affects"] or self.AFFECTS) in effects
        }

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults. Adding a setting leaves this the same."""
        return {
            field.name: value
            for field in dataclasses.fields(self)
            if (value := getattr(self, field.name)) != field.default
        }


def _number(name: str, value: Any, kind: type) -> int | float:
    """NumPy's numbers become Python's."""
    if not isinstance(value, numbers.Real) or (kind is int and value % 1 != 0):
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(f"--{name} must be {wanted}, but is {value!r}.")
    return kind(value)


def _wanted(value: Any, low: float | None, high: float | None, choices: tuple[str, ...]) -> str:
    """What the value should be, or nothing if it will do."""
    if choices and value not in choices:
        return "one of " + ", ".join(choices)
    largest = high or (2**31 - 1 if isinstance(value, int) else 1e38)
    if low is None or low <= value <= largest:
        return ""
    return f"{low} to {largest}" if high or value > largest else f"{low} or more"
