"""The base class of every stored JSON object, and the upgrade of files of an older format."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from nnrun.errors import ModelError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Dataclass = TypeVar("Dataclass", bound="DataclassInstance")
Item = TypeVar("Item")
NonEmpty = Annotated[list[Item], Field(min_length=1)]
Tuple = Annotated[tuple[Item, ...], Field(strict=False)]  # JSON has only lists. The items stay strict.
Migration = Callable[[dict[str, Any]], dict[str, Any]]  # a file's JSON in one format, to the same in the next


class DamageError(ValueError):
    """A stored file holds what nnrun would not have written."""


def check(holds: Any, complaint: str) -> None:
    if not holds:
        raise DamageError(complaint)


def one_of(known: Collection[str]) -> AfterValidator:
    def require_known(name: str) -> str:
        check(name in known, "nnrun knows no such name")
        return name

    return AfterValidator(require_known)


class Stored(BaseModel):
    """A JSON object, whose keys are written in the order of the fields.

    A field is named after the attribute that it stores. If that is renamed, `Field(alias=...)` keeps the old key.
    """

    model_config = ConfigDict(strict=True, allow_inf_nan=False, populate_by_name=True, defer_build=True)

    @classmethod
    def of(cls, source: Any, **given: Any) -> Self:
        """Take each field that is not `given` from the attribute of `source` that has its name."""
        copied = {name: getattr(source, name) for name in cls.model_fields if name not in given}
        return cls(**copied, **given)

    def to(self, dataclass: type[Dataclass], **given: Any) -> Dataclass:
        """The reverse of `of`: make a `dataclass` from the `given` values and, for the rest, from the fields."""
        names = [field.name for field in dataclasses.fields(dataclass) if field.name not in given]
        return dataclass(**{name: getattr(self, name) for name in names}, **given)

    @classmethod
    def parse(cls, content: Any, context: Any = None) -> Self:
        """Check what `json.loads` gave. The `DamageError` names the first wrong key."""
        try:
            return cls.model_validate(content, context=context)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise DamageError(f"'{key}' is wrong ({first['msg'].removeprefix('Value error, ')})") from error


class _Versioned(Stored):
    format_version: int = Field(ge=1)


def upgrade(content: dict[str, Any], migrations: Sequence[Migration], file: Path) -> dict[str, Any]:
    """Bring a file's JSON to the newest format. The first of the `migrations` turns format 1 into 2, and so on."""
    version = _Versioned.parse(content).format_version
    newest = len(migrations) + 1
    if version > newest:
        raise ModelError(
            f"{file}: format version {version} is newer than this nnrun reads ({newest}). Upgrade nnrun to open it."
        )
    for migrate in migrations[version - 1 :]:
        content = migrate(content)
    return content
