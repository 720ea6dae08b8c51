import pytest

from nnrun.pruning import lessons, student
from nnrun.pruning.teaching import Classroom


@pytest.fixture(scope="module", autouse=True)
def short_lessons():
    """A narrower student, with fewer rows and steps. tests/cli/test_export.py prunes at full effort."""
    teach = Classroom.teach

    def teach_briefly(self, pupil, schedule, listener=None):
        return teach(self, pupil, schedule._replace(steps=schedule.steps // 5, rate=2 * schedule.rate), listener)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Classroom, "teach", teach_briefly)
        patch.setattr(lessons, "MIXED_ROWS", 4000)
        patch.setattr(student, "HIDDEN_NEURONS", {student.FIRST: 12, student.SECOND: 4})
        yield
