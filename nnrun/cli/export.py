"""`nnrun export`: writes a model as C or ONNX."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, assert_never

from typer import Option

from nnrun.cli.options import ModelPath, Threshold
from nnrun.cli.terminal import say


class Format(StrEnum):
    C = "c"
    ONNX = "onnx"


def export(
    model_path: ModelPath,
    to: Annotated[Format, Option(case_sensitive=False, help="One C99 source file, or an ONNX model.")],
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.")],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="C gets NAME_predict. Default: the model's name.")
    ] = None,
    threshold: Threshold = None,
) -> None:
    """Write a standalone copy of a model, with its scaling and class names built in."""
    from nnrun.runs.output_guard import output_file
    from nnrun.storage import model_file

    model = model_file.load(model_path).with_threshold(threshold)
    with output_file(out, [model_file.model_path(model_path)]) as stream:
        match to:
            case Format.C:
                from nnrun.export.c import to_c

                stream.write(to_c(model, name or model.name).encode())
            case Format.ONNX:
                from nnrun.export.onnx import to_onnx

                stream.write(to_onnx(model, name or model.name))
            case _:
                assert_never(to)
    say(f"Wrote {out}")
