import pytest

from hyrs.project import background
from tests.helpers import known, novel, square
from tests.project.fabricated import project_with


@pytest.fixture(autouse=True)
def _own_projects(own_home):
    yield
    background.stop_all()


@pytest.fixture
def project(tmp_path):
    """Three ships, a fourth below the threshold, a bridge and an unknown."""
    ships = [known(square(x, 10, 20), score) for x, score in ((10, 0.9), (50, 0.4), (90, 0.6))]
    others = [known(square(170, 10, 20), 0.8, "bridge"), novel(square(210, 10, 20), 0.9)]
    return project_with(tmp_path / "tiles", [*ships, known(square(130, 10, 20), 0.2), *others])
