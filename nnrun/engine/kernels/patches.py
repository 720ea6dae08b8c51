"""Finds a patch's neurons, links and weights. The wirings differ in nothing else."""

from typing import NamedTuple

from nnrun.engine.codegen.pointers import kernel
from nnrun.engine.memory import Indexes, Reals
from nnrun.engine.structs import CONVOLVED, LISTED, Frame, Stage


class Patch(NamedTuple):
    first: int  # neuron
    links: int  # how many, not counting the bias, which follows them
    sources: Indexes
    rows: Indexes  # each link's row in the weights
    weights: Reals
    offset: int  # of the weights in the parameters
    row_step: int


@kernel
def _list_taps(frame: Frame, stage: Stage, position: int, channel: int, channels: int) -> int:
    """List the links of a window that fall inside the image, and return how many there are."""
    top = position // stage.across * stage.step - stage.pad_top
    left = position % stage.across * stage.step - stage.pad_left
    x_from, x_to = max(left, 0), min(left + stage.window_width, stage.image_width)
    run = (x_to - x_from) * channels
    taps, tap_rows, count = frame.taps, frame.tap_rows, 0
    for y in range(max(top, 0), min(top + stage.window_height, stage.image_height)):
        line = stage.links + ((y * stage.image_width + x_from) * stage.channels + channel)
        row = ((y - top) * stage.window_width + x_from - left) * channels
        if channels == stage.channels:
            for index in range(run):
                taps[count + index] = line[index]
                tap_rows[count + index] = row + index
        else:
            for index in range(run):
                taps[count + index] = line[index * stage.channels]
        count += run
    taps[count] = frame.one
    tap_rows[count] = stage.window_height * stage.window_width * channels
    return count


@kernel
def find_patch(frame: Frame, stage: Stage, index: int) -> Patch:
    first = stage.first + index * stage.width
    if stage.wiring == LISTED:
        start = stage.starts[index]
        links = stage.starts[index + 1] - start - stage.biased
        offset = stage.offset + start * stage.width
        weights = frame.parameters + offset
        return Patch(first, links, stage.links + start, frame.counting, weights, offset, stage.width)
    if stage.wiring == CONVOLVED:
        links = _list_taps(frame, stage, index, 0, stage.channels)
        weights = frame.parameters + stage.offset
        return Patch(first, links, frame.taps, frame.tap_rows, weights, stage.offset, stage.width)
    # Pooling has no parameters: every link takes its weight from the neuron that is always 1.
    links = _list_taps(frame, stage, index // stage.channels, index % stage.channels, 1)
    return Patch(first, links, frame.taps, frame.counting, frame.values + frame.one * frame.stride, 0, 0)
