"""A stratified random sample that only grows when items are appended."""

import numpy as np

from nnrun.arrays import Array

_ROUNDING = 1e-9  # 15 * 0.2 is a little more than 3


def stable_sample(strata: Array, fraction: float, random: np.random.Generator) -> Array:
    """Whether each item is chosen. `strata` has each item's stratum, numbered from 0 as they first appear.

    The items are read in order. Whenever the sample is more than half an item short of `fraction`, the stratum that is
    furthest behind gives one of the items that came since it last gave. No choice looks ahead or is taken back, so the
    sample of any beginning of the items is part of the sample of them all. Every stratum keeps at least one item.
    """
    stratum_count = int(strata.max()) + 1
    unchosen: list[list[int]] = [[] for _ in range(stratum_count)]
    passed = [0] * stratum_count  # how many of its unchosen items came before a stratum last gave
    owed = [0.0] * stratum_count  # fraction * items - chosen items
    claims = np.zeros(stratum_count)  # what is owed, or 0 where no item can be spared
    claim_cells = claims.data  # quicker than NumPy at writing one number
    draws = random.random(int(len(strata) * fraction) + 1).tolist()
    chosen: list[int] = []
    next_due = (0.5 + _ROUNDING) / fraction - 1  # the position after which the sample is short

    for item, stratum in enumerate(strata.tolist()):
        items = unchosen[stratum]
        items.append(item)
        owed[stratum] += fraction
        if len(items) > 1:
            claim_cells[stratum] = owed[stratum]
        while item > next_due:
            giver = int(claims.argmax())
            if claim_cells[giver] < _ROUNDING:
                break
            items = unchosen[giver]
            recent = max(len(items) - passed[giver], 2)
            chosen.append(items.pop(-1 - int(draws[len(chosen)] * recent)))
            passed[giver] = len(items)
            owed[giver] -= 1
            claims[giver] = owed[giver] if len(items) > 1 else 0
            next_due = (len(chosen) + 0.5 + _ROUNDING) / fraction - 1

    is_chosen = np.zeros(len(strata), bool)
    is_chosen[chosen] = True
    return is_chosen
