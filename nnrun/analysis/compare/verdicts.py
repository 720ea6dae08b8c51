"""Ranks cross-validated candidates, and says which of them are clearly worse than the best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnrun.analysis.compare.metric_choice import RANKING_METRICS, RankingMetric
from nnrun.analysis.compare.scores import CandidateScore, known_mean
from nnrun.analysis.compare.significance import FoldTest, holm_adjusted

SIGNIFICANCE_LEVEL = 0.05  # the customary one
LEAST_TELLING_FOLDS = 4  # with fewer, the t-test has so few degrees of freedom that it seldom finds anything
TIE_DIGITS = 12  # means that agree to this many decimals differ only by rounding
GOOD_AUC = 0.8  # from here on, a model is of more use than a constant even if its probabilities are too sure
DEFAULT_METRICS = ("log_loss", "rmse")  # any other is ranked and tested just as it is

Pair = tuple[CandidateScore, CandidateScore]  # the higher-ranked one first


@dataclass(frozen=True)
class Judgement:
    ranking: list[CandidateScore]  # best first
    verdicts: list[str]  # in that order: `best`, then `worse` or `unclear` against the first
    sentences: list[str]


def judge(scores: Sequence[CandidateScore], metric: RankingMetric, test: FoldTest, controls: int = 0) -> Judgement:
    """`scores` are in the order given, and the last `controls` of them are the controls of the first.

    The sentences are on the two best of the user's candidates, and on the first against each of its controls.
    """
    rules = _Rules(scores, metric, test)
    ranking = sorted(scores, key=rules.sort_key)
    best, *others = ranking
    configs = scores[: len(scores) - controls]
    described = [(scores[0], control) for control in scores[len(configs) :]]
    if len(configs) > 1:
        first, second, *_ = sorted(configs, key=ranking.index)
        described.insert(0, (first, second))
    described = [(min(pair, key=ranking.index), max(pair, key=ranking.index)) for pair in described]
    tested = dict.fromkeys([*((best, other) for other in others), *described])
    p_values = rules.adjusted_gaps([pair for pair in tested if all(map(rules.is_scored, pair))])
    findings = {pair: rules.finding(pair, p_value) for pair, p_value in p_values.items()}

    verdicts = ["best"]
    for other in others:
        finding = findings.get((best, other))
        is_worse = finding.is_clear if finding else bool(other.failure)
        verdicts.append("worse" if is_worse else "unclear")
    return Judgement(ranking, verdicts, [findings[pair].sentence for pair in described if pair in findings])


@dataclass(frozen=True)
class _Finding:
    is_clear: bool
    sentence: str


class _Rules:
    def __init__(self, scores: Sequence[CandidateScore], metric: RankingMetric, test: FoldTest) -> None:
        self.metric = metric
        self.test = test
        trained = [score for score in scores if not score.failure]
        # Of many that learn nothing, one will look as if it had. So each p-value allows for their number.
        p_values = holm_adjusted([test.skill(score) for score in trained])
        self.skilled = {score: p for score, p in zip(trained, p_values, strict=True) if p < SIGNIFICANCE_LEVEL}

    def is_scored(self, score: CandidateScore) -> bool:
        return math.isfinite(known_mean(score.signed(self.metric)))

    def sort_key(self, score: CandidateScore) -> tuple[bool, bool, bool, float, float]:
        """Failures come last, and before them those that another outclasses. The loss settles ties."""
        if not self.is_scored(score):
            return bool(score.failure), True, True, 0.0, 0.0
        is_outclassed = any(self._outclasses(rival, score) for rival in self.skilled)
        mean = round(known_mean(score.signed(self.metric)), TIE_DIGITS)
        return False, False, is_outclassed, -mean, -known_mean(score.signed(RANKING_METRICS["loss"]))

    def _outclasses(self, one: CandidateScore, other: CandidateScore) -> bool:
        """Whether `one` follows the targets, `other` does not, and their associations are clearly unlike.

        The errors alone can miss this: a rare class has few rows, and a few sure mistakes outweigh the rest.
        """
        if self.metric.name not in DEFAULT_METRICS or one not in self.skilled or other in self.skilled:
            return False
        has_lower_loss = known_mean(one.signed(self.metric)) > known_mean(other.signed(self.metric))
        level = float(np.fmax(known_mean(other.associations), 0))
        is_above = self.test.association_above(one, level) * len(self.skilled) < SIGNIFICANCE_LEVEL
        is_near_chance = level < known_mean(one.associations) / 2
        is_good_classifier = self.metric.name == "log_loss" and _auc(one) >= GOOD_AUC
        return is_above and is_near_chance and (has_lower_loss or is_good_classifier)

    def adjusted_gaps(self, pairs: Sequence[Pair]) -> dict[Pair, float]:
        p_values = holm_adjusted([self.test.gap(better, worse, self.metric) for better, worse in pairs])
        return dict(zip(pairs, p_values, strict=True))

    def finding(self, pair: Pair, p_value: float) -> _Finding:
        better, worse = pair
        both = f"{better.name} and {worse.name}"
        lead = known_mean(better.signed(self.metric)) - known_mean(worse.signed(self.metric))
        gap = f"gap of {abs(lead):.3g} in {self.metric.name}"
        if better not in self.skilled and worse not in self.skilled:
            advice = " So few folds can tell little; raise --folds." if len(better.folds) < LEAST_TELLING_FOLDS else ""
            reason = "Neither does clearly better than the trivial baseline."
            return _Finding(False, f"{both}: no difference. {reason}{advice}")
        if p_value < SIGNIFICANCE_LEVEL and better in self.skilled:
            reason = f"the {gap} is larger than the noise (p = {p_value:.2g})."
            return _Finding(True, f"{better.name} beats {worse.name}: {reason}")
        if self._outclasses(better, worse):
            reason = f"only it follows the targets (p = {self.skilled[better]:.2g}), {_contrast(better, worse)}."
            advice = " But its log_loss is the higher: it is too sure of itself. Raise its `l2`." if lead < 0 else ""
            return _Finding(True, f"{better.name} beats {worse.name}: {reason}{advice}")
        if better not in self.skilled:
            reason = f"{better.name} ranks higher by {self.metric.name}, but only {worse.name} has clearly learnt."
            return _Finding(False, f"{both}: no clear difference. {reason}")
        return _Finding(False, f"{both}: no clear difference. The {gap} is within the noise (p = {p_value:.2g}).")


def _contrast(better: CandidateScore, worse: CandidateScore) -> str:
    if not worse.associations.any():
        return f"and {worse.name} gives one answer for all rows"
    if "mse" not in better.folds[0].metrics:
        return f"with an auc of {_auc(better):.2f} against {_auc(worse):.2f}"
    return f"with a correlation of {known_mean(better.associations):.2f} against {known_mean(worse.associations):.2f}"


def _auc(score: CandidateScore) -> float:
    return known_mean(score.signed(RANKING_METRICS["auc"]))
