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


def fills_for(colour_keys: Iterable[str]) -> dict[str, str]:
    """A colour for each distinct key. `leaky_relu 0.7` takes a spare one if another slope came first."""
    fills: dict[str, str] = {}
    spares = cycle(SPARE_FILLS)
    for colour_key in dict.fromkeys(colour_keys):
        usual = FILLS.get(colour_key.split()[0])
        fills[colour_key] = usual if usual and usual not in fills.values() else next(spares)
    return fills


def border_for(fill: str) -> str:
    """The same hue, darker. Both colours are `#rrggbb`."""
    channels = bytes.fromhex(fill.removeprefix("#"))
    return "#" + bytes(int(channel * BORDER_BRIGHTNESS) for channel in channels).hex()
