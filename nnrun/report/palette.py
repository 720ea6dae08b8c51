"""The colours that all pictures share. Pairs that must be told apart suit colour-blind readers too."""

from collections.abc import Iterable
from itertools import cycle

INK, MUTED, FAINT, PANEL, PAPER = "#1f2937", "#667085", "#e4e7ec", "#f2f4f7", "#ffffff"
POSITIVE, NEGATIVE, UNTRAINED, BUNDLE, RESIDUAL = "#2166ac", "#d6452c", "#7d8799", "#98a2b3", "#12855c"
SPLITS = {"train": "#2166ac", "validation": "#e8820c", "test": "#12855c"}
ALARM = "#c01048"

# Light enough to carry dark numbers.
FILLS = {
    "input": PAPER, "mixed": PANEL, "pooling": "#dde3ea", "linear": "#c9ced6", "sigmoid": "#cdb4f0",
    "tanh": "#8fdcc2", "relu": "#ffb38a", "leaky_relu": "#ffdd75", "prelu": "#f7a8c4", "elu": "#c6e377",
    "gelu": "#86d5e8", "silu": "#e0c3a0", "softplus": "#a9c7fa", "softsign": "#b5c9a5", "sin": "#eba6ee",
    "gaussian": "#d8d08a", "exp": "#d9a5a0", "softmax": "#ff9c9c",
}  # fmt: skip
SPARE_FILLS = ("#a5d2fb", "#f9c6a0", "#d4e9a6", "#f3c4e3")


def fills_for(kinds: Iterable[str]) -> dict[str, str]:
    """A colour for each kind of neuron. `leaky_relu 0.7` takes a spare one if another slope came first."""
    fills: dict[str, str] = {}
    spares = cycle(SPARE_FILLS)
    for kind in dict.fromkeys(kinds):
        own = FILLS.get(kind.split()[0])
        fills[kind] = own if own and own not in fills.values() else next(spares)
    return fills


def outline_of(fill: str) -> str:
    """The same hue, darker."""
    return "#" + "".join(f"{int(int(fill[at : at + 2], 16) * 0.6):02x}" for at in (1, 3, 5))
