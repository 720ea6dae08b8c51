"""The formats in which a plot can be written. Checking one imports no Matplotlib."""

from pathlib import Path
from typing import Literal, get_args

from nnrun.errors import OutputError

PictureFormat = Literal["png", "svg", "pdf"]


def picture_format(path: Path) -> PictureFormat:
    """The format that the file's suffix names, in any letter case."""
    formats: tuple[PictureFormat, ...] = get_args(PictureFormat)
    for format in formats:
        if path.suffix.lower() == f".{format}":
            return format
    raise OutputError(f"{path}: a picture is written as PNG, SVG or PDF. End the name with .png, .svg or .pdf.")
