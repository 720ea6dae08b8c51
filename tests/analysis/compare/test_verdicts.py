import math

import numpy as np
import pytest
from scipy import stats

from nnrun.analysis.compare.metric_choice import RANKING_METRICS
from nnrun.analysis.compare.scores import CandidateScore, FoldScore, score_candidates
from nnrun.analysis.compare.significance import FoldTest, holm_adjusted
from nnrun.analysis.compare.verdicts import judge
from nnrun.errors import TrainingError


def errors(name, *rmses, association=math.nan):
    folds = [{"rows": 20, "loss": rmse, "mse": rmse**2, "rmse": rmse, "baseline": {"rmse": 10}} for rmse in rmses]
    return CandidateScore(name, [FoldScore(fold, association) for fold in folds])


def accuracies(name, *per_fold, rows=100, loss=1):
    folds = [{"rows": rows, "loss": loss, "accuracy": accuracy, "baseline": {}} for accuracy in per_fold]
    return CandidateScore(name, [FoldScore(fold, 2 * fold["accuracy"] - 1) for fold in folds])


def probabilities(name, log_losses, aucs):
    folds = [
        {"rows": 300, "loss": loss, "log_loss": loss, "auc": auc, "baseline": {"log_loss": 0.08}}
        for loss, auc in zip(log_losses, aucs, strict=True)
    ]
    return CandidateScore(name, [FoldScore(fold, 2 * fold["auc"] - 1) for fold in folds])


def judged(*scores, controls=0, ordered=False):
    first_fold = next(score.folds[0].metrics for score in scores if score.folds)
    metric = next(name for name in ("rmse", "accuracy", "log_loss") if name in first_fold)
    folds = max(len(score.folds) for score in scores)
    return judge(scores, RANKING_METRICS[metric], FoldTest(1 / (folds - 1), ordered), controls)


def verdict(one, other):
    (sentence,) = judged(one, other).sentences
    return sentence


def test_the_test_is_a_paired_t_test_widened_for_shared_rows():
    one, other = [1.0, 1.2, 0.9, 1.4, 1.1], [1.3, 1.3, 1.2, 1.5, 1.6]
    widened = stats.ttest_rel(one, other).statistic / math.sqrt(1 + 5 / 4)
    test = FoldTest.of([(np.arange(80), np.arange(20))] * 5, ordered=False)
    p_value = test.gap(errors("a", *one), errors("b", *other), RANKING_METRICS["rmse"])
    assert p_value == pytest.approx(2 * stats.t.sf(abs(widened), 4))


def test_one_more_right_row_in_every_fold_is_not_proof():
    assert "no clear difference" in verdict(accuracies("a", *[0.9] * 5, rows=20), accuracies("b", *[0.85] * 5, rows=20))


def test_a_clear_gap_names_the_winner_whichever_is_first():
    good, bad = errors("good", 1, 1.1, 0.9), errors("bad", 3, 3.2, 3)
    assert verdict(good, bad) == verdict(bad, good)
    assert verdict(good, bad).startswith("good beats bad: the gap of 2.07 in rmse is larger than the noise")
    assert "no clear difference" in verdict(good, errors("twin", 1, 1.1, 0.9))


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
    assert [candidate.name for candidate in judged(*found).ranking] == ["sure", "unsure", "wrong", "failed"]
    assert (found[0].metric_summary(), found[0].failure) == ({}, "it diverged")
    assert found[1].metric_summary()["accuracy"] == pytest.approx({"mean": 0.85, "std": 0.1 / math.sqrt(2)})


def test_the_best_two_are_compared_and_the_first_with_its_controls():
    found = [errors(name, 2, 2) for name in ("first", "second", "rewired", "dense")] + [
        CandidateScore("linear", [], "no")
    ]
    heads = [sentence.split(":")[0] for sentence in judged(*found, controls=3).sentences]
    assert heads == ["first and second", "first and rewired", "first and dense"]
    assert judged(found[0]).sentences == []


def test_no_ranking_is_made_of_failures():
    with pytest.raises(TrainingError, match="a: it diverged"):
        score_candidates(["a"], [["it diverged"]])


def test_p_values_allow_for_their_number():
    assert holm_adjusted([0.04, 0.01, 0.5, 0.011]) == pytest.approx([0.08, 0.04, 0.5, 0.04])


def test_a_gap_that_is_clear_between_two_is_not_for_the_best_of_many():
    best = errors("best", 1, 1, 1, 1, 1)
    rivals = [errors(f"rival {index}", 1.1, 1.3, 1.2, 1.15, 1.3) for index in range(8)]
    assert judged(rivals[0], best).verdicts == ["best", "worse"]
    assert judged(*rivals, best).verdicts == ["best"] + ["unclear"] * 8


def test_on_ordered_folds_lying_nearer_to_a_drifting_level_is_no_skill():
    near, far = errors("near", 3, 3.1, 3, 3.2, association=0), errors("far", 9, 9.2, 9, 9.1, association=0)
    assert judged(near, far, ordered=True).verdicts == ["best", "unclear"]
    assert judged(errors("follows", 3, 3.1, 3, 3.2, association=0.7), far, ordered=True).verdicts == ["best", "worse"]


@pytest.mark.parametrize("log_losses", [[0.03, 0.09, 0.04, 0.1, 0.05], [0.2, 0.09, 0.3, 0.1, 0.15]])
def test_telling_a_rare_class_apart_beats_guessing_even_where_the_log_loss_is_noisy_or_higher(log_losses):
    guess = probabilities("guess", [0.08] * 5, [0.3, 0.7, 0.55, 0.4, 0.7])
    judgement = judged(guess, probabilities("good", log_losses, [0.97, 0.88, 0.95, 0.9, 0.96]))
    assert judgement.verdicts == ["best", "worse"]
    assert judgement.sentences[0].startswith("good beats guess")
    assert ("too sure" in judgement.sentences[0]) == (np.mean(log_losses) > 0.08)


def test_a_barely_skilled_model_with_wild_probabilities_does_not_outrank_a_constant():
    wild = probabilities("wild", [0.9] * 5, [0.6, 0.61, 0.59, 0.6, 0.62])
    assert judged(wild, probabilities("constant", [0.08] * 5, [0.5] * 5)).ranking[0].name == "constant"
