"""`nnrun schema`: prints the config's JSON Schema."""

from nnrun.cli.terminal import show_json


def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from nnrun.config.schema import json_schema

    show_json(json_schema())
