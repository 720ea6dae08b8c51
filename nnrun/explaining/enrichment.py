"""Tests whether the inputs of a set matter more to a model than as many inputs drawn at random.

The null hypothesis draws each input among those that about as many nodes read, since a network leans on a much-read
input even when it fits noise. Correlation among the set's inputs widens the null, since their effects then rise and
fall together. And a network that fits noise does so a node at a time, so a set must stand out in most of the networks.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from nnrun.arrays import Array, ratio

MOST_STRATA = 8
LEAST_STRATUM = 100  # inputs; fewer would be a poor sample of what is usual
NOISE_FITS = 200
MOST_NOISE_ROWS = 1000
NOISE_WORK = 2e10  # multiply-adds: rows squared times columns
AGREEMENT = 0.75  # a set is tested by the score that it reaches in this fraction of the networks
LEAST_SKEW = 1e-3
SIGNED_WEIGHT = 0.1  # the part of the error rate that goes to the test of signs, whose chance results vary more


class Enrichment(NamedTuple):
    """By set."""

    scores: Array  # normal deviates: 0 is as good as a random set, and 3 is better than all but 1 in 740
    p_values: Array


class Effects(NamedTuple):
    """What each input column does to the output. Each is (1 + networks) x columns: the model's, then its networks'."""

    sizes: Array  # the mean absolute attribution
    slopes: Array | None  # the attribution's covariance with the standardised input; None where that means nothing


class RandomSets:
    """`readers` counts, by column, the nodes that read it. `standard` is rows x columns, with means 0."""

    def __init__(self, effects: Effects, readers: Array, standard: Array) -> None:
        self.strata = _strata(readers)
        self.stratum_sizes = self.strata.sum(axis=1)
        self.effects = effects
        self.noise = _noise_fits(standard)

    def test(self, sets: sparse.csr_array) -> Enrichment:
        """`sets` is sets x columns. A set stands out by the size of its effects, or by their common sign."""
        counts = (sets @ self.strata.T).toarray()
        scores = self._scores(sets, counts, self.effects.sizes, np.abs(self.noise), is_signed=False)
        if self.effects.slopes is not None:
            signed = self._scores(sets, counts, self.effects.slopes, self.noise, is_signed=True)
            # Bonferroni's rule with weights, on the odds, so that high p-values keep their order
            unsigned = _discounted(scores, 1 - SIGNED_WEIGHT)
            scores = np.maximum(unsigned, _discounted(signed, SIGNED_WEIGHT / 2))
        scores = np.minimum(scores, self._highest_scores(counts))
        return Enrichment(scores, special.ndtr(-scores))

    def _scores(self, sets: sparse.csr_array, counts: Array, effects: Array, noise: Array, is_signed: bool) -> Array:
        """From the moments of a sum that is drawn from each stratum without replacement."""
        plain_sums = sets @ effects.T
        effects, noise = self._centred(effects), self._centred(noise)
        fractions = counts / self.stratum_sizes
        draws = counts * (1 - fractions)
        variances = draws @ self._means(effects[:1] ** 2)[0]
        third_moments = (draws * (1 - 2 * fractions)) @ self._means(effects[:1] ** 3)[0]
        noise_variances = draws @ self._means(noise**2).mean(axis=0)
        inflation = np.maximum(ratio(((sets @ noise.T) ** 2).mean(axis=1), noise_variances), 1)

        sums = sets @ effects.T
        signs = np.sign(sums[:, 0]) if is_signed else np.ones(len(sums))
        # A set with no effect lies far below the mean if the other inputs all push one way. That is no signal.
        sums = np.minimum(sums * signs[:, None], plain_sums * signs[:, None])
        repeated = np.quantile(sums[:, 1:], 1 - AGREEMENT, axis=1, method="lower")
        deviates = ratio(np.minimum(sums[:, 0], repeated), np.sqrt(variances * inflation))
        skews = signs * ratio(third_moments, variances**1.5) * np.sqrt(inflation)
        return _as_normal(deviates, np.maximum(skews, LEAST_SKEW))

    def _means(self, values: Array) -> Array:
        """From any x columns to any x strata."""
        means: Array = (self.strata @ values.T).T / self.stratum_sizes
        return means

    def _centred(self, values: Array) -> Array:
        centred: Array = values - (self.strata.T @ self._means(values).T).T
        return centred

    def _highest_scores(self, counts: Array) -> Array:
        """No set can do better than to be the best of all that could be drawn, which limits the smallest."""
        sizes = self.stratum_sizes
        log_ways = special.gammaln(sizes + 1) - special.gammaln(counts + 1) - special.gammaln(sizes - counts + 1)
        highest: Array = -special.ndtri_exp(-np.maximum(log_ways.sum(axis=1), np.log(2)))
        return highest


def _discounted(scores: Array, weight: float) -> Array:
    """The deviates whose odds against chance are `weight` times those of these."""
    log_odds = special.log_ndtr(-scores) - special.log_ndtr(scores) - np.log(weight)
    discounted: Array = np.sign(log_odds) * special.ndtri_exp(special.log_expit(-np.abs(log_odds)))
    return discounted


def _strata(readers: Array) -> sparse.csr_array:
    """Strata x columns. They are of about one size, but never part equal counts. A column with no reader is in none."""
    columns = np.flatnonzero(readers)
    counts = readers[columns]
    wanted = np.clip(len(columns) // LEAST_STRATUM, 1, MOST_STRATA)
    fewer_readers = np.searchsorted(np.sort(counts), counts)
    _, parts, sizes = np.unique(fewer_readers * wanted // max(len(columns), 1), return_inverse=True, return_counts=True)
    # A small part joins the one below: a set could be all of it, and so could not stand out.
    begins_stratum = (sizes >= LEAST_STRATUM // 2) | (np.arange(len(sizes)) == 0)
    strata = np.cumsum(begins_stratum)[parts] - 1
    return sparse.csr_array((np.ones(len(columns)), (strata, columns)), shape=(begins_stratum.sum(), len(readers)))


def _noise_fits(standard: Array) -> Array:
    """Fits x columns: the coefficients of ridge regressions of pure noise on the rows."""
    rows = min(MOST_NOISE_ROWS, int(np.sqrt(NOISE_WORK / standard.shape[1])))
    inputs = standard[:rows]
    kernel = inputs @ inputs.T
    kernel += np.eye(len(inputs)) * (kernel.trace() / len(inputs) or 1)
    targets = np.random.default_rng(0).standard_normal((len(inputs), NOISE_FITS))
    fits: Array = np.linalg.solve(kernel, targets).T @ inputs
    return fits


def _as_normal(deviates: Array, skews: Array) -> Array:
    """The normal deviates that are as rare as these are under a gamma distribution (Wilson and Hilferty's rule)."""
    normal: Array = 6 / skews * (np.cbrt(1 + skews * deviates / 2) - 1) + skews / 6
    return np.where(deviates > 0, normal, deviates)
