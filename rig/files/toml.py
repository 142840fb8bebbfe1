"""Plans and settings: TOML files that hold one pydantic model."""

import tomllib
from pathlib import Path

import tomli_w
from pydantic import BaseModel

from rig import atomic
from rig.errors import RigError
from rig.files.text import read_text
from rig.files.validation import Model, validate


def read_model(path: Path, model: type[Model]) -> Model:
    try:
        data = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise RigError(f'{path} is not valid TOML: {error}. Text needs quotes, as in "1/60".') from None
    return validate(model, data, str(path))


def model_text(model: BaseModel) -> str:
    """TOML has no null, so keys that hold None are left out."""
    return tomli_w.dumps(model.model_dump(mode="json", exclude_none=True, by_alias=True))


def write_model(path: Path, model: BaseModel) -> None:
    atomic.write_bytes(path, model_text(model).encode())
