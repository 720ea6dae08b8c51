"""Decides, from the rows that each restart held out, which restarts of a run with `folds` are trained and kept.

All variants train on the first fold or few. The three that make the best average there go on to the other folds, and
the model is the best subset of those. So no training is spent on trials alone, and every training row ends up with a
prediction from networks that never saw it. Each choice follows from the finished restarts, so a resumed run repeats it.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from nnrun.arrays import Array
from nnrun.training.fold_restarts import FoldRestarts
from nnrun.training.state import RestartState, RunState
from nnrun.training.variants import FEW_VARIANTS

FINALISTS = 3  # more gain nothing on new rows, and enlarge the model
ENOUGH_HELD_OUT_ROWS = 600  # to pick the finalists by
MOST_FIRST_FOLDS = 2
VARIANT_BONUS = 0.003  # a larger average is steadier, so each variant may cost this fraction of the held-out loss
# `start_from`: the fractions of the way from the stored parameters to the newly trained ones that are tried
FINE_TUNING_STEPS = (0.125, 0.25, 0.5, 0.75, 1.0)
LEAST_GAIN_IN_ERRORS = 2  # standard errors by which the best must beat the stored model, or a series' linear one
# Of the loss. A smaller lead one step ahead is lost over several, or where the series leaves the range of training.
LEAST_GAIN_ON_LINEAR = 0.05


class HeldOut(NamedTuple):
    """Training rows, and what networks that did not fit them predict."""

    rows: Array
    outputs: Array  # rows x output neurons


class Selection(NamedTuple):
    restarts: list[int]
    members: Array  # networks x parameters of the whole network, best first
    held_out: HeldOut


class FoldSelector:
    def __init__(self, restarts: FoldRestarts, run_state: RunState) -> None:
        self.restarts = restarts
        self.run_state = run_state
        self._outputs: dict[int, Array] = {}  # by restart
        folds = len(restarts.folds)
        needed = math.ceil(ENOUGH_HELD_OUT_ROWS / len(restarts.folds[0].held_out))
        # One stretch of time says little of the next, however many rows it has.
        self._first_folds = min(MOST_FIRST_FOLDS if restarts.refits else needed, MOST_FIRST_FOLDS, folds)
        self._solved = [index for index, variant in enumerate(restarts.variants) if variant.is_solved]
        self._with_rules = [index for index, variant in enumerate(restarts.variants) if variant.rules]
        self._extras = len(self._solved) + len(self._with_rules)  # which may go on beside the finalists
        self._finalists = 1 if len(restarts.variants) - self._extras <= FEW_VARIANTS else FINALISTS

    @property
    def planned(self) -> int:
        """How many restarts there will be, at most."""
        later_slots = self.restarts.slots - self._first_folds
        return len(self.restarts.variants) * self._first_folds + (self._finalists + self._extras) * later_slots

    def rounds(self) -> Iterator[list[int]]:
        """The restarts to train. Each list must be finished before the next is asked for."""
        variants: Sequence[int] = range(len(self.restarts.variants))
        folds = len(self.restarts.folds)
        yield self._numbers(variants, range(self._first_folds))
        finalists = self._pick_finalists()
        yield self._numbers(finalists, range(self._first_folds, folds))
        chosen, _ = self._best_subset()
        yield self._numbers(chosen, range(folds, self.restarts.slots))

    def select(self) -> Selection | None:
        """From what has finished so far. None if nothing usable has."""
        chosen, slots = self._best_subset()
        if not chosen:
            return None
        cross_validated = self._numbers(chosen, slots)
        further = [
            number
            for number in self._numbers(chosen, range(len(self.restarts.folds), self.restarts.slots))
            if self._is_usable(number)
        ]
        numbers = further if self.restarts.refits and further else [*cross_validated, *further]
        if self.restarts.refits and list(chosen) == self._solved:  # each solution is the same
            numbers = numbers[:1]
        numbers.sort(key=lambda number: (self.run_state.states[number].loss, number))
        if self.restarts.setup.spec.start is not None:
            return self._fine_tuned(numbers)
        members = [self.restarts.whole_parameters(self.run_state.states[number]) for number in numbers]
        return Selection(numbers, np.array(members), self._average(cross_validated))

    def _numbers(self, variants: Sequence[int], slots: Sequence[int]) -> list[int]:
        return [self.restarts.restart(variant, slot) for slot in slots for variant in variants]

    def _is_usable(self, restart: int) -> bool:
        """One that `stop.seconds` cut short may hardly have begun, so it counts only if none ran to its end."""
        states = self.run_state.states
        state = states.get(restart)
        if not (state and _has_ended_well(state)):
            return False
        if state.stopped != "seconds":
            return True
        return all(other.stopped == "seconds" for other in states.values() if _has_ended_well(other))

    def _with_all(self, slots: Sequence[int]) -> list[int]:
        """The variants that have a usable restart in each of these slots."""
        variants = range(len(self.restarts.variants))
        return [variant for variant in variants if all(map(self._is_usable, self._numbers([variant], slots)))]

    def _pick_finalists(self) -> list[int]:
        """Rules go on beside the others and not in their place: a tree's luck on one fold says little of the next."""
        usable = self._with_all(range(self._first_folds))
        finalists = self._greedy_picks([variant for variant in usable if variant not in self._with_rules])
        if self._with_rules:
            finalists += [variant for variant in self._greedy_picks(usable) if variant in self._with_rules]
        return list(dict.fromkeys([*finalists, *(variant for variant in usable if variant in self._solved)]))

    def _greedy_picks(self, variants: Sequence[int]) -> list[int]:
        """Each is the one that most improves the average of those before it, on the first folds."""
        others, picks = list(variants), list[int]()
        while others and len(picks) < self._finalists:
            best = min(others, key=lambda variant: self._loss([*picks, variant], range(self._first_folds)))
            others.remove(best)
            picks.append(best)
        return picks

    def _best_subset(self) -> tuple[Sequence[int], Sequence[int]]:
        """Variants and slots: of the variants with the most usable folds, those that make the best average."""
        folds = range(len(self.restarts.folds))
        usable_slots = [
            [slot for slot in folds if self._is_usable(self.restarts.restart(variant, slot))]
            for variant in range(len(self.restarts.variants))
        ]
        slots = max(usable_slots, key=len)
        candidates = self._with_all(slots) if slots else []
        subsets = [subset for size in range(1, self._finalists + 1) for subset in combinations(candidates, size)]
        best = min(
            subsets, key=lambda subset: self._loss(subset, slots) * (1 - VARIANT_BONUS * len(subset)), default=()
        )
        if best and self.restarts.setup.topology.has_graph:
            # A graph is trained to be explained, and more networks make its ranking of nodes steadier.
            losses = self.restarts.row_losses(*self._average(self._numbers(best, slots)))
            limit = losses.mean() + losses.std() / math.sqrt(len(losses))
            best = max((subset for subset in subsets if self._loss(subset, slots) <= limit), key=len, default=best)
        for linear in set(self._solved).intersection(candidates):
            if not self._beats_linear_model(best, linear, slots):
                return [linear], slots
        return best, slots

    def _beats_linear_model(self, variants: Sequence[int], linear: int, slots: Sequence[int]) -> bool:
        """By enough to matter, by more than the best of so many variants does by chance, and from fold to fold."""
        losses = np.array([[self._loss(subset, [slot]) for slot in slots] for subset in ([linear], variants)])
        gains = np.subtract(*np.log(losses.clip(np.finfo(float).tiny, np.finfo(float).max)))
        rows = sum(len(self.restarts.folds[slot].held_out) for slot in slots)
        chance_gain = 2 * math.log(len(self.restarts.variants)) / rows
        standard_error = gains.std(ddof=1) / math.sqrt(len(gains)) if len(gains) > 1 else 0
        return bool(gains.mean() > max(LEAST_GAIN_ON_LINEAR + chance_gain, LEAST_GAIN_IN_ERRORS * standard_error))

    def _loss(self, variants: Sequence[int], slots: Sequence[int]) -> float:
        return float(self.restarts.row_losses(*self._average(self._numbers(variants, slots))).mean())

    def _average(self, numbers: Sequence[int]) -> HeldOut:
        for number in numbers:
            if number not in self._outputs:
                self._outputs[number] = self.restarts.held_out_outputs(number, self.run_state.states[number].kept)
        return self._pooled({number: self._outputs[number] for number in numbers})

    def _pooled(self, outputs: dict[int, Array]) -> HeldOut:
        """From the held-out outputs of each restart, their mean for each row that any held out."""
        held_out = [self.restarts.fold_of(number).held_out for number in outputs]
        rows, counts = np.unique(np.concatenate(held_out), return_counts=True)
        totals = np.zeros((len(rows), len(self.restarts.setup.topology.outputs)))
        for own_rows, values in zip(held_out, outputs.values(), strict=True):
            totals[np.searchsorted(rows, own_rows)] += values
        totals /= counts[:, None]
        return HeldOut(rows, totals)

    def _fine_tuned(self, numbers: list[int]) -> Selection:
        """Goes only as far from the stored parameters towards the trained ones as the held-out rows bear out."""
        setup = self.restarts.setup
        starts = np.array([setup.start_values(number - 1) for number in numbers], setup.program.dtype)
        changes = np.array([self.run_state.states[number].kept for number in numbers]) - starts

        def at(fraction: float) -> Selection:
            members = starts + fraction * changes
            outputs = map(self.restarts.held_out_outputs, numbers, members)
            return Selection(numbers, members, self._pooled(dict(zip(numbers, outputs, strict=True))))

        unchanged = at(0)
        best = min(map(at, FINE_TUNING_STEPS), key=lambda tried: self.restarts.row_losses(*tried.held_out).mean())
        gains = self.restarts.row_losses(*unchanged.held_out) - self.restarts.row_losses(*best.held_out)
        standard_error = gains.std() / math.sqrt(len(gains))
        stored = setup.spec.start
        assert stored is not None
        if gains.mean() > LEAST_GAIN_IN_ERRORS * standard_error:
            # A stored network that diverged, or that there was no time for, still belongs in the average.
            untrained = np.delete(stored, [(number - 1) % len(stored) for number in numbers], axis=0)
            return best._replace(members=np.concatenate([best.members, untrained]))
        return unchanged._replace(members=stored)


def _has_ended_well(state: RestartState) -> bool:
    return state.succeeded and bool(np.isfinite(state.kept).all())
