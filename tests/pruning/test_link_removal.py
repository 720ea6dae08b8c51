import numpy as np
import pytest

from nnrun.engine.runtime.threads import StopFlag
from nnrun.pruning import link_removal
from nnrun.pruning.lessons import student_rows
from nnrun.pruning.link_removal import remove_links
from nnrun.pruning.size_choice import within_tolerance
from nnrun.pruning.size_path import plan_sizes
from nnrun.pruning.student import OUTPUT, Group, Student, dense_student
from nnrun.pruning.student_encoder import first_encoder
from nnrun.pruning.teacher import load_teacher
from nnrun.pruning.teaching import Classroom
from tests.pruning.teachers import product_rows, train


def classroom_for(rows, outputs=1, **data):
    """A model, its student's encoder, and a classroom whose lessons are just the rows."""
    teacher = load_teacher(train(rows, outputs=outputs, training={"epochs": 1}, **data).model, rows)
    encoder = first_encoder(teacher.model, teacher.setup.splits["train"])
    lessons = student_rows(teacher.model, encoder, teacher.setup.splits["train"])
    return teacher.model, encoder, Classroom(lessons, teacher.model.losses, np.random.default_rng(0), StopFlag())


def linear_student(encoder, weights):
    links = np.array([[True] * len(weights) + [False]])
    groups = (Group(OUTPUT, "linear"),)
    return Student(encoder, groups, links, np.array([[*weights, 0.0]]), np.zeros(1), np.arange(len(weights)))


def test_the_other_weights_make_up_for_a_link_as_least_squares_would():
    rows = product_rows(2000)
    rows["b"] = rows["a"] + 0.3 * rows["b"]
    _, encoder, classroom = classroom_for(rows, inputs=["a", "b", "c"])
    weights = [2.0, 1.0, 0.6]  # the smallest is not the one that is missed least
    smaller = remove_links(linear_student(encoder, weights), 2, classroom)

    inputs = classroom.lessons.inputs.astype(np.float64)
    assert smaller.encoder.inputs.names == ["a", "c"]
    assert smaller.weights[0, :2] == pytest.approx(np.linalg.lstsq(inputs[:, [0, 2]], inputs @ weights)[0], abs=0.03)


def test_making_up_for_a_link_never_turns_a_promised_trend():
    rows = product_rows(2000)
    rows["b"] = rows["a"] + 0.1 * rows["b"]
    rows["c"] = rows["a"] + 0.02 * rows["c"]
    weights = [0.5, 5.0, -1.0]  # least squares would move c's weight to a, and leave it at -0.5
    results = []
    for promise in ({}, {"monotonic": {"a": "increasing"}}):
        _, encoder, classroom = classroom_for(rows, inputs=["a", "b", "c"], **promise)
        student = linear_student(encoder, weights)
        surgery = link_removal._Surgery(student, *link_removal._trace(student, classroom))
        surgery.remove_one_by_one(size=3)
        surgery._remove(group=0, source=2)  # as when a source dies, whatever the damage
        results.append(surgery.result().weights[0, 0])
    assert results[0] < 0
    assert results[1] == 0


@pytest.mark.parametrize("most_exact_links", [0, link_removal.MOST_EXACT_LINKS])
def test_every_size_is_met_with_no_loose_ends(monkeypatch, most_exact_links):
    monkeypatch.setattr(link_removal, "MOST_EXACT_LINKS", most_exact_links)
    rows = product_rows(200) | {"colour": np.array(["red", "green", "blue", "grey"] * 50)}
    model, encoder, classroom = classroom_for(rows, outputs=2, targets=["y", "f"])
    student = dense_student(model, encoder)
    student = student.with_parameters(student.network.draw(0))
    for size in plan_sizes(student.size, 50):
        student = remove_links(student, size, classroom) if student.size > size else student
        assert student.size <= max(size, 2 + 2 * 4)  # an output keeps a link, perhaps to a code of the four colours
        assert student.links.any(axis=1).all()
        assert student.links[:, :-2].any(axis=0).all()
        assert np.count_nonzero(student.weights) <= student.size == len(student.parameters()) - len(student.biases)


def test_the_sizes_fall_to_one_and_include_the_limit():
    for links in (1, 2, 499, 500, 7000):
        sizes = plan_sizes(20_000, links)
        assert sizes == sorted(set(sizes), reverse=True)
        assert {20_000, links, 1} <= set(sizes)


def test_one_lucky_size_does_not_decide():
    choice = within_tolerance(np.array([1.0, 1.02, 1.3, 1.04, 2.0]), 1.0, 0.05, least_error=0, is_honest=True)
    assert (choice.index, choice.is_by_teacher) == (1, True)


@pytest.mark.parametrize(("is_honest", "index", "limit"), [(True, 2, 2.02), (False, 3, 2.1)])
def test_a_teacher_that_no_size_nears_gives_way_to_the_best_size(is_honest, index, limit):
    choice = within_tolerance(np.array([2.2, 2.0, 2.01, 2.09, 2.2]), 1.0, 0.05, least_error=0, is_honest=is_honest)
    assert (choice.index, choice.is_by_teacher, choice.limit) == (index, False, pytest.approx(limit))
