import math

import numpy as np
import pytest
from scipy import stats

from nnrun.analysis.compare.verdicts import CandidateScore, p_value_of_gap, ranked, score_candidates, verdict, verdicts
from nnrun.errors import ConfigError, TrainingError


def errors(name, *rmses):
    folds = [{"rows": 20, "loss": rmse, "mse": rmse**2, "rmse": rmse, "baseline": {"rmse": 10}} for rmse in rmses]
    return CandidateScore(name, folds)


def accuracies(name, *per_fold, rows=100, loss=1):
    return CandidateScore(
        name,
        [{"rows": rows, "loss": loss, "accuracy": accuracy, "baseline": {"accuracy": 0.5}} for accuracy in per_fold],
    )


def test_the_test_is_a_paired_t_test_widened_for_shared_rows():
    one, other = [1.0, 1.2, 0.9, 1.4, 1.1], [1.3, 1.3, 1.2, 1.5, 1.6]
    widened = stats.ttest_rel(one, other).statistic / math.sqrt(1 + 5 / 4)
    assert p_value_of_gap(errors("a", *one), errors("b", *other)) == pytest.approx(2 * stats.t.sf(abs(widened), 4))


def test_one_more_right_row_in_every_fold_is_not_proof():
    assert "no clear difference" in verdict(accuracies("a", *[0.9] * 5, rows=20), accuracies("b", *[0.85] * 5, rows=20))


def test_a_clear_gap_names_the_winner_whichever_is_first():
    good, bad = errors("good", 1, 1.1, 0.9), errors("bad", 3, 3.2, 3)
    assert verdict(good, bad) == verdict(bad, good)
    assert verdict(good, bad).startswith("good beats bad: the gap of 2.07 in rmse is larger than the noise")
    assert "no clear difference" in verdict(good, good)


def test_of_two_that_learn_nothing_neither_wins():
    assert "trivial baseline" in verdict(errors("poor", 10.1, 10, 10.2), errors("worse", 14.1, 14, 14.3))


def test_guessing_is_seldom_called_a_difference():
    draws = np.random.default_rng(0).binomial(60, 0.5, (1000, 2, 5)) / 60
    claims = sum("beats" in verdict(*(accuracies("a", *per_fold, rows=60) for per_fold in pair)) for pair in draws)
    assert claims < 10


def test_ranking_settles_ties_by_loss_and_puts_failures_last():
    found = [
        CandidateScore.of("failed", [accuracies("", 1).folds[0], "it diverged"]),
        accuracies("unsure", 0.9, 0.8, loss=2),
        accuracies("wrong", 0.6, 0.6, loss=0),
        accuracies("sure", 0.8, 0.9),
    ]
    assert [candidate.name for candidate in ranked(found)] == ["sure", "unsure", "wrong", "failed"]
    assert found[0].summary() == {"name": "failed", "metrics": {}, "failure": "it diverged"}
    assert found[1].summary()["metrics"]["accuracy"] == pytest.approx({"mean": 0.85, "std": 0.1 / math.sqrt(2)})


def test_the_best_two_are_compared_and_the_first_with_its_controls():
    found = [errors(name, 2, 2) for name in ("first", "second", "rewired", "dense")] + [
        CandidateScore("linear", [], "no")
    ]
    heads = [sentence.split(":")[0] for sentence in verdicts(found, controls=True)]
    assert heads == ["first and second", "first and rewired", "first and dense"]
    assert verdicts(found[:1], controls=False) == []


def test_no_ranking_is_made_of_failures_or_of_unlike_metrics():
    with pytest.raises(TrainingError, match="a: it diverged"):
        score_candidates(["a"], [["it diverged"]])
    with pytest.raises(ConfigError, match="classes and others numbers"):
        score_candidates(["a", "b"], [errors("a", 1).folds, accuracies("b", 1).folds])
