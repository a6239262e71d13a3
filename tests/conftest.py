import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

import hyrs
from hyrs.data.labels.formats import nwpu
from hyrs.paths import cache_dir

REAL_DATA = os.environ.pop("HYRS_DATA", None)  # Only tests that ask for real data see it.


@pytest.fixture(scope="session", autouse=True)
def scratch_folders(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    shutil.copytree(cache_dir("graphs"), cache / "graphs")  # Compiling them again is slow.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HYRS_CACHE", str(cache))
        patch.setenv("HYRS_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HYRS_HOME", str(tmp_path / "home"))


@pytest.fixture
def disk_room():
    """`with disk_room(size):` makes a write past that size of file fail, as on a full disk."""
    resource = pytest.importorskip("resource")

    @contextmanager
    def limited(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited


@pytest.fixture
def real_data(monkeypatch):
    if not REAL_DATA or nwpu.find_root(Path(REAL_DATA)) is None:
        pytest.skip("HYRS_DATA does not name a folder with NWPU VHR-10")
    monkeypatch.setenv("HYRS_DATA", REAL_DATA)
    return Path(REAL_DATA)


@pytest.fixture
def real_folder(real_data):
    def find(name):
        if not (real_data / name).exists():
            pytest.skip(f"HYRS_DATA has no {name}")
        return real_data / name

    return find


@pytest.fixture(scope="session")
def detector(scratch_folders):
    return hyrs.load("nwpu-8")
