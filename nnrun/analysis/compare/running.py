"""One comparison from start to end, for the command and for `nnrun.compare` alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nnrun.analysis.compare.candidates import read_candidates
from nnrun.analysis.compare.comparison import Candidate, make_comparison
from nnrun.analysis.compare.cross_validation import cross_validate
from nnrun.analysis.compare.metric_choice import choose_metric, require_measured
from nnrun.analysis.compare.saving import BEST_CONFIG_FILE, make_directory, save_comparison
from nnrun.analysis.compare.scores import CandidateScore, score_candidates
from nnrun.analysis.compare.significance import FoldTest
from nnrun.analysis.compare.verdicts import judge
from nnrun.config.loading import ConfigSource
from nnrun.training.parallel.workers import Workers


@dataclass(frozen=True)
class ComparisonResult:
    metric: str  # the one that ranks
    entries: list[dict[str, Any]]  # best first, as `compare --json` prints them
    sentences: list[str]  # the verdicts in words


def run_comparison(
    configs: Sequence[ConfigSource],
    *,
    folds: int,
    vary: Sequence[str],
    overrides: Sequence[str],
    controls: bool,
    metric: str | None,
    out: Path | None,
    workers: Workers,
    tell: Callable[[str], None],
    progress: Callable[[float], None] = lambda done: None,
) -> ComparisonResult:
    """`tell` gets each note for the user, and `progress` the fraction of the folds that is trained."""
    notes: list[str] = []
    candidates = read_candidates(configs, vary, overrides, controls, notes)
    comparison = replace(make_comparison(candidates, folds, notes), keeps_curves=out is not None)
    ranking_metric = choose_metric(metric, candidates)
    if out is not None:
        make_directory(out)
    for note in dict.fromkeys(notes):
        tell(note)

    by_name = {candidate.name: candidate for candidate in candidates}
    scores = score_candidates(list(by_name), cross_validate(comparison, workers, progress))
    require_measured(ranking_metric, [fold.metrics for score in scores for fold in score.folds])
    test = FoldTest.of(comparison.folds, comparison.ordered)
    judgement = judge(scores, ranking_metric, test, controls=sum(bool(other.control) for other in candidates))
    ranking = judgement.ranking
    entries = [
        _entry(by_name[score.name], score, verdict) for score, verdict in zip(ranking, judgement.verdicts, strict=True)
    ]
    for score in ranking:
        if score.failure:
            tell(f"{score.name}: {score.failure}")
    if out is not None:
        trained = (by_name[score.name] for score in ranking if not score.failure)
        best = next((candidate for candidate in trained if not candidate.control), None)
        save_comparison(out, entries, ranking, best)
        if best and best.name != ranking[0].name:
            tell(f"{BEST_CONFIG_FILE} is {best.name}, the best of your configs. `{ranking[0].name}` ranks above it.")
    return ComparisonResult(ranking_metric.name, entries, judgement.sentences)


def _entry(candidate: Candidate, score: CandidateScore, verdict: str) -> dict[str, Any]:
    entry = {
        "name": candidate.name,
        "verdict": verdict,
        "settings": dict(candidate.varied),
        "parameters": int(candidate.spec.network.topology.parameter_count),
        "metrics": score.metric_summary(),
        "folds": score.fold_metrics(),
    }
    return entry | {"failure": score.failure} if score.failure else entry
