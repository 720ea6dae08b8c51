"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model.json, or a run directory.")]
Sheet = Annotated[
    str | None,
    Option(metavar="NAME", help="The sheet of an Excel workbook. Default: the only one with the table."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Overrides = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change the config, as in layers.2.neurons=8. `null` removes a key.",
    ),
]
Jobs = Annotated[
    int | None, Option(min=1, metavar="N", help="Cores to use. Default: all. Results do not depend on it.")
]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to send the work to.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print no progress.")]
Threshold = Annotated[
    float | None, Option(metavar="P", help="Of two classes, answer the later one from this probability up.")
]
