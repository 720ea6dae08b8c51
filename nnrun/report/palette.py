"""The colours that all pictures share. Pairs that must be told apart suit colour-blind readers too."""

from collections.abc import Iterable
from itertools import cycle

INK = "#1f2937"  # text
MUTED = "#667085"  # lesser text, and axes
FAINT = "#e4e7ec"  # grid lines
PANEL = "#f2f4f7"  # shaded areas
PAPER = "#ffffff"

# The diagram's connectors.
POSITIVE = "#2166ac"
NEGATIVE = "#d6452c"
UNTRAINED = "#7d8799"
BUNDLE = "#98a2b3"
RESIDUAL = "#12855c"

# The plots.
SPLITS = {"train": "#2166ac", "validation": "#e8820c", "test": "#12855c"}
CLASS_COLOURS = ("#2166ac", "#e8820c", "#12855c", "#c01048", "#7a4fc4", "#8a6a2f")
REGION_COLOURS = (*CLASS_COLOURS, "#0b93b0", "#d664b8", "#7f9a12", MUTED)
LEVEL_COLOURS = ("#7a4fc4", "#2166ac", "#0b93b0", "#12855c", "#7f9a12", "#e8820c", "#c01048")  # from low to high
ALARM = "#c01048"  # recoveries from divergence

# The diagram's glyphs, by colour key. Light enough to carry dark numbers.
FILLS = {
    "input": PAPER,
    "mixed": PANEL,
    "pooling": "#dde3ea",
    "linear": "#c9ced6",
    "sigmoid": "#cdb4f0",
    "tanh": "#8fdcc2",
    "relu": "#ffb38a",
    "leaky_relu": "#ffdd75",
    "prelu": "#f7a8c4",
    "elu": "#c6e377",
    "gelu": "#86d5e8",
    "silu": "#e0c3a0",
    "softplus": "#a9c7fa",
    "softsign": "#b5c9a5",
    "sin": "#eba6ee",
    "gaussian": "#d8d08a",
    "exp": "#d9a5a0",
    "softmax": "#ff9c9c",
}
SPARE_FILLS = ("#a5d2fb", "#f9c6a0", "#d4e9a6", "#f3c4e3")
BORDER_BRIGHTNESS = 0.6  # of the fill's: dark enough to show round a white glyph

# On a dark page. A colour that is not here, or among the glyphs' fills, shows well on both.
DARK = {
    INK: "#e6e9ee",
    MUTED: "#9aa4b5",
    PAPER: "#14181f",
    PANEL: "#232a35",
    POSITIVE: "#62a8ee",
    NEGATIVE: "#f2806b",
    RESIDUAL: "#3cc493",
    ALARM: "#ff5c8a",
    "#7a4fc4": "#ab8af0",
    "#8a6a2f": "#c2a162",
}
DARK_FILL_BRIGHTNESS = 0.42  # dark enough to carry light numbers


def dark_colours() -> dict[str, str]:
    """By colour, what takes its place on a dark page."""
    return {fill: _dimmed(fill, DARK_FILL_BRIGHTNESS) for fill in (*FILLS.values(), *SPARE_FILLS)} | DARK


def fills_for(colour_keys: Iterable[str]) -> dict[str, str]:
    """A colour for each distinct key. `leaky_relu 0.7` takes a spare one if another slope came first."""
    fills: dict[str, str] = {}
    spares = cycle(SPARE_FILLS)
    for colour_key in dict.fromkeys(colour_keys):
        usual = FILLS.get(colour_key.split()[0])
        fills[colour_key] = usual if usual and usual not in fills.values() else next(spares)
    return fills


def border_for(fill: str) -> str:
    return _dimmed(fill, BORDER_BRIGHTNESS)


def _dimmed(colour: str, brightness: float) -> str:
    """The same hue, darker. Both colours are `#rrggbb`."""
    channels = bytes.fromhex(colour.removeprefix("#"))
    return "#" + bytes(int(channel * brightness) for channel in channels).hex()
