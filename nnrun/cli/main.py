"""The `nnrun` command. Each subcommand imports the library only when it runs, so that help is instant."""

import gc
import logging
import os
import signal
import sys
import threading
from typing import Annotated, Any, NoReturn

import typer

from nnrun.cli import compare, evaluate, explain, export, init, inspect, predict, prune, schema, train
from nnrun.cli.terminal import MessageHandler, redirect_to_null, say
from nnrun.errors import NnrunError
from nnrun.version import __version__

INTERRUPTED = 130  # the shell's exit status for Ctrl-C: 128 + SIGINT
# Imports make many objects and no garbage, so collecting seldom saves a third of the start-up time.
ALLOCATIONS_PER_COLLECTION = 200_000

app = typer.Typer(
    help="Train hand-wired neural networks from a YAML file. Start with: nnrun init DATA.csv",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (init, train, predict, evaluate, inspect, compare, explain, prune, export, schema):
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
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    _set_up_messages()
    signalled = _interrupt_on_signals()
    try:
        _run_command()
    except BaseException as error:
        # An interrupt in the middle of an import or a library call can come out as any other error.
        if signalled or isinstance(error, KeyboardInterrupt) or getattr(error, "code", None) == INTERRUPTED:
            _exit_interrupted()
        raise
    finally:
        gc.freeze()  # spares the exit a collection over every imported object


def _set_up_messages() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("nnrun")
    if not any(isinstance(handler, MessageHandler) for handler in logger.handlers):  # `main` may be called again
        logger.addHandler(MessageHandler())
    logger.setLevel(logging.INFO)


def _interrupt_on_signals() -> list[int]:
    """Make SIGINT and SIGTERM raise KeyboardInterrupt. Returns a list that each signal is added to as it comes.

    Training puts another handler in place of this one.
    """
    signalled: list[int] = []

    def handle(number: int, frame: Any) -> NoReturn:
        signalled.append(number)
        raise KeyboardInterrupt

    def report_unraisable(unraisable: Any) -> None:
        if isinstance(unraisable.exc_value, KeyboardInterrupt):  # it came in a finalizer, which would swallow it
            os._exit(INTERRUPTED)
        sys.__unraisablehook__(unraisable)

    sys.unraisablehook = report_unraisable
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return signalled


def _run_command() -> None:
    """Run the subcommand, and turn each error that a user can mend into a message and an exit status."""
    try:
        app(prog_name="nnrun")
    except NnrunError as error:
        say(*(f"Error: {line}" for line in str(error).split("\n")), *getattr(error, "__notes__", ()))
        sys.exit(error.exit_status)
    except MemoryError:
        say("Error: there is not enough memory. Use fewer rows or columns, or a smaller network.")
        sys.exit(NnrunError.exit_status)
    except OSError as error:
        say(f"Error: {error.filename or 'standard output'}: {error.strerror}.")
        redirect_to_null(sys.stdout)
        sys.exit(NnrunError.exit_status)


def _exit_interrupted() -> NoReturn:
    if any(thread.daemon for thread in threading.enumerate()):
        os._exit(INTERRUPTED)  # an orderly exit would wait for, or crash under, a thread that compiles or draws
    sys.exit(INTERRUPTED)
