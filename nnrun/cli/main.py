"""The `nnrun` command. Each subcommand imports the library only when it runs, so that help is instant."""

import gc
import logging
import os
import signal
import sys
from typing import Annotated

import typer

from nnrun.cli import compare, evaluate, explain, export, init, inspect, predict, schema, train
from nnrun.cli.terminal import MessageHandler, say
from nnrun.errors import NnrunError
from nnrun.version import __version__

INTERRUPTED = 130

app = typer.Typer(
    help="Train hand-wired neural networks from a YAML file. Start with: nnrun init DATA.csv",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (init, train, predict, evaluate, inspect, compare, explain, export, schema):
    name = module.__name__.rpartition(".")[2]
    app.command(name)(getattr(module, name))


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"nnrun {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Imports make many objects and no garbage, so collecting seldom saves a third of the start-up time.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("nnrun")
    logger.addHandler(MessageHandler())
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="nnrun")
    except NnrunError as error:
        say(*(f"Error: {line}" for line in str(error).split("\n")))
        sys.exit(error.exit_status)
    except MemoryError:
        say("Error: there is not enough memory. Use fewer rows or columns, or a smaller network.")
        sys.exit(NnrunError.exit_status)
    except OSError as error:
        say(f"Error: {error.filename or 'standard output'}: {error.strerror}.")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what is still buffered would fail again on exit
        sys.exit(NnrunError.exit_status)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    finally:
        gc.freeze()
