"""`nnrun export`: writes a model as C or ONNX."""

from pathlib import Path
from typing import Annotated

from typer import Option

from nnrun.cli.options import ModelPath, Threshold
from nnrun.cli.terminal import say
from nnrun.export.choices import Format, Precision


def export(
    model_path: ModelPath,
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.")],
    to: Annotated[
        Format | None,
        Option(case_sensitive=False, help="One C source file, or an ONNX model. Default: by the file's suffix."),
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Starts each name in C. Default: the model's name.")
    ] = None,
    precision: Annotated[
        Precision | None,
        Option(case_sensitive=False, help="For C: single has no double, and int16 no floating point. Default: double."),
    ] = None,
    member: Annotated[
        int | None, Option(metavar="N", help="Take only this network of an average, counted from 1.")
    ] = None,
    data: Annotated[
        Path | None,
        Option(metavar="FILE", help="Rows that give int16 its ranges, and measure it. Default: the training rows."),
    ] = None,
    threshold: Threshold = None,
) -> None:
    """Write a standalone copy of a model, with its scaling and class names built in."""
    from nnrun.runs.exporting import export_model

    notes = export_model(
        model_path, out, to=to, name=name, precision=precision, member=member, threshold=threshold, data=data
    )
    say(f"Wrote {out}", *notes)
