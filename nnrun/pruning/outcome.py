"""What pruning did: the `pruning` entry of summary.json, and the sentences that say it."""

from collections.abc import Iterator
from typing import Any

from nnrun.errors import counted, listing
from nnrun.model import Model
from nnrun.pruning.search import Search, link_count
from nnrun.pruning.student import Student
from nnrun.pruning.teacher import Teacher
from nnrun.scoring.metrics import measure, scalar_metrics

Outcome = dict[str, Any]
MOST_NAMED_INPUTS = 100  # in a sentence; summary.json has them all


def describe_outcome(
    teacher: Teacher, found: Search, student: Student, links: int | None, tolerance: float | None
) -> Outcome:
    model = teacher.model
    kept = set(student.encoder.inputs.names)
    teacher_metrics = {
        name: scalar_metrics(measure(model, model.mean_outputs(split.raw), split.truth))
        for name, split in teacher.setup.splits.items()
    }
    return {
        "most_links": None if links is None else int(links),
        "tolerance": tolerance,
        "links": student.size,
        "neurons": student.hidden_count,
        "dropped_inputs": [name for name in model.inputs if name not in kept],
        "error_name": found.error_name,
        "judged_on": found.judging.rows,
        "judged_rows": len(set(found.held_out.numbers.tolist())),
        "error_limit": found.choice.limit,
        "tolerance_met": None if tolerance is None else found.choice.is_by_teacher,
        "teacher": {"links": link_count(teacher), "error": found.teacher_error, "metrics": teacher_metrics},
        "path": [row._asdict() | {"chosen": int(index == found.choice.index)} for index, row in enumerate(found.path)],
    }


def outcome_notes(outcome: Outcome, teacher: Teacher, model: Model) -> Iterator[str]:
    """What a user of the pruned `model` should know."""
    inputs = len(teacher.model.inputs)
    yield (
        f"Pruned from {counted(outcome['teacher']['links'], 'link')} to {outcome['links']:,}, with "
        f"{counted(outcome['neurons'], 'hidden neuron')} and {len(model.inputs):,} of {counted(inputs, 'input')}."
    )
    if dropped := outcome["dropped_inputs"]:
        yield f"The pruned model no longer needs {listing(map(repr, dropped), MOST_NAMED_INPUTS)}."
    yield from _category_notes(teacher.model, model)
    if outcome["tolerance_met"] is False:
        error = next(row["error"] for row in outcome["path"] if row["chosen"])
        yield (
            f"No size came within {100 * outcome['tolerance']:g}% of the full model's {outcome['error_name']} of "
            f"{outcome['teacher']['error']:.4g}. This one has {error:.4g}, and is the smallest that comes near the "
            "best size."
        )
    if outcome["judged_on"] == "seen":
        yield (
            "The full model may have been trained on the rows that judged the sizes, which flatters it most, and the "
            "larger sizes next. To judge on new rows, prune a run that has `data.validation`."
        )


def _category_notes(teacher: Model, model: Model) -> Iterator[str]:
    before = {teacher.inputs[column]: len(known) for column, known in teacher.encoder.inputs.categories.items()}
    for column, known in model.encoder.inputs.categories.items():
        name = model.inputs[column]
        if len(known) < before[name]:
            yield f"It knows {len(known):,} of the {before[name]:,} categories of '{name}'. The rest count as unseen."
