"""fit.png: chooses the panels that suit the targets, and stacks them in bands."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from nnrun.report.confusion import judging_split, readable_confusion, target_metrics
from nnrun.report.palette import INK, MUTED, SPLITS
from nnrun.report.plots import classes, numbers, ranks
from nnrun.report.plots.sheet import Sheet
from nnrun.report.words import number_text, percent_text, score_text, shown
from nnrun.results import Run

MOST_POINTS = 2_000  # of one split in one panel
MOST_TARGETS = 48  # of each sort
MOST_MATRICES = 6
MOST_WITH_RESIDUALS = 8


@dataclass(frozen=True)
class Band:
    """Panels across the whole sheet."""

    width: float  # the least that it needs
    height: float
    draw: Callable[[Sheet, float], None]  # given the sheet and the band's top


def fit_plot(run: Run) -> bytes:
    bands = _number_bands(run) + _class_bands(run)
    has_ranks = len(run.restarts) > 1
    if has_ranks:
        bands.append(Band(8.5, ranks.HEIGHT, partial(ranks.draw_ranks, restarts=run.restarts)))
    width = max(band.width for band in bands)
    sheet = Sheet(f"{run.summary['name']}: fit", width, sum(band.height for band in bands))
    has_numbers = not all(run.model.encoder.output_is_class)
    if has_numbers or has_ranks:
        for split in run.scored:
            sheet.add_key(split, SPLITS[split], "", "o")
    if has_numbers:
        sheet.add_key("prediction" if numbers.has_one_input(run.model) else "perfect fit", INK)
    top = 0.0
    for band in bands:
        band.draw(sheet, top)
        top += band.height
    return sheet.png()


def _note(words: str) -> Band:
    return Band(0, 0.25, lambda sheet, top: sheet.write(0.25, top + 0.1, words, colour=MUTED))


def _worst(run: Run, indexes: list[int], key: str) -> tuple[list[int], list[Band]]:
    """The targets to show, in their own order, and a note if those are not all."""
    if len(indexes) <= MOST_TARGETS:
        return indexes, []
    metrics, names = run.metrics[judging_split(run)], run.model.targets
    ranked = sorted(indexes, key=lambda at: target_metrics(metrics, names[at])[key] or 0)
    return sorted(ranked[:MOST_TARGETS]), [_note(f"The {MOST_TARGETS} worst of {len(indexes):,} targets.")]


def _number_bands(run: Run) -> list[Band]:
    model, split = run.model, judging_split(run)
    indexes, notes = _worst(run, [at for at, own in enumerate(model.encoder.targets) if not own.classes], "r2")
    if not indexes:
        return []
    is_brief = len(indexes) > MOST_WITH_RESIDUALS
    most = MOST_POINTS // (4 if is_brief else 1)
    samples = {name: numbers.sample_rows(scored, most) for name, scored in run.scored.items()}
    main = numbers.draw_curve if numbers.has_one_input(model) else numbers.draw_against_truth
    panels = []
    for index in indexes:
        name = model.targets[index]
        own = target_metrics(run.metrics[split], name)
        r2 = "" if own["r2"] is None else f"R² {score_text(own['r2'], 3)}"
        panels.append((main, index, "   ".join([shown(name, 14 if is_brief else 20), r2])))
        if not is_brief:
            panels.append((numbers.draw_residuals, index, f"residuals   RMSE {number_text(own['rmse'], 3)}"))
    across, width, height = (6, 2.6, 2.2) if is_brief else (4, 3.4, 2.9) if len(indexes) > 3 else (2, 4.6, 3.5)

    def draw(sheet: Sheet, top: float) -> None:
        step = sheet.width / across
        for place, (draw_panel, index, title) in enumerate(panels):
            row, column = divmod(place, across)
            draw_panel(sheet.panel(column * step, top + row * height, step, height), model, index, samples, title)

    words = f"Scores are of the {split} rows."
    if any(len(scored.truth) > most for scored in run.scored.values()):
        words += f" At most {most:,} rows of each split are drawn, picked at random."
    return [Band(across * width, -(-len(panels) // across) * height, draw), _note(words), *notes]


def _class_bands(run: Run) -> list[Band]:
    indexes, notes = _worst(run, [at for at, own in enumerate(run.model.encoder.targets) if own.classes], "mcc")
    names, split = [run.model.targets[at] for at in indexes], judging_split(run)
    if len(names) > MOST_MATRICES:
        return [_labels_band(run, names, split), *notes]
    if len(names) == 1:
        return _matrix_bands(run, [(names[0], own) for own in dict.fromkeys(["train", split])])
    pairs = [[(name, split) for name in names[at : at + 2]] for at in range(0, len(names), 2)]
    return [band for pair in pairs for band in _matrix_bands(run, pair)]


def _labels_band(run: Run, names: list[str], split: str) -> Band:
    each, height = [target_metrics(run.metrics[split], name) for name in names], 0.24 * len(names) + 0.8

    def draw(sheet: Sheet, top: float) -> None:
        axes = sheet.panel(0, top, sheet.width, height, (2.2, 0.4, 0.35, 0.4))
        classes.draw_labels(axes, names, each, f"each class target, {split} rows")

    return Band(8.5, height, draw)


def _matrix_bands(run: Run, wanted: list[tuple[str, str]]) -> list[Band]:
    """Confusion matrices side by side, each of a target and a split."""
    each = [target_metrics(run.metrics[split], name) for name, split in wanted]
    matrices = [readable_confusion(own, 16) for own in each]
    side = max(2.8, 0.36 * max(len(matrix.classes) for matrix in matrices))
    left, above, right, below = map(max, zip(*map(classes.confusion_margins, matrices), strict=True))
    width, height = left + side + right, above + side + below

    def draw(sheet: Sheet, top: float) -> None:
        step = sheet.width / len(wanted)
        for place, ((name, split), own, matrix) in enumerate(zip(wanted, each, matrices, strict=True)):
            x = place * step + (step - width) / 2
            title = f"{shown(name, 14)}, {split}: {percent_text(own['accuracy'])} right"
            classes.draw_confusion(sheet.panel(x, top, width, height, (left, above, right, below)), matrix, title)

    notes = dict.fromkeys(f"Shown: {matrix.note}." for matrix in matrices if matrix.note)
    return [Band(max(width * len(wanted), 5.5), height, draw), *map(_note, notes)]
