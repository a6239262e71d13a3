import pytest

from hyrs.model import sam


@pytest.fixture
def extra():
    pytest.importorskip("transformers")


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setattr(sam, "find_spec", lambda name: None)
