"""The manual's commands, examples and links."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from hyrs.cli import cli
from hyrs.data.labels.protocol import read_protocol
from tests.helpers import UTM, as_nwpu, run_cli, tanks, write_raster, write_toy_set

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
COMMANDS = sorted(set(re.findall(r"^    (?:torchrun .*)?hyrs ([^#\n]*)", TEXT, re.MULTILINE)))
# These take minutes, or need a server. Other tests run them on less.
ONLY_PARSED = re.compile("^(app|download|figures|teach|train)|--scheduler")


@pytest.fixture
def folder(tmp_path, monkeypatch, own_home):
    """With the files that the manual names."""
    monkeypatch.chdir(tmp_path)
    Path("more-scenes").mkdir()
    for name in ("scene.tif", "more-scenes/other.tif"):
        write_raster(Path(name), tanks(), **UTM)
    write_toy_set(Path("DATA"), as_nwpu, ["ship"], train=1, val=1)
    return tmp_path


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command(folder, line):
    name, *arguments = shlex.split(line.replace("[", "").replace("]", ""))
    assert typer.main.get_command(cli).commands[name].make_context(name, [*arguments])
    if not ONLY_PARSED.search(line):
        assert run_cli(name, *arguments) == 0


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", TEXT, re.DOTALL))
def test_a_python_example(folder, code):
    names = {}
    exec(code, names)
    assert "storage tank" in set(names["found"]["label"])


def test_the_protocol_example(tmp_path):
    (text,) = re.findall(r"```toml\n(.*?)```", TEXT, re.DOTALL)
    (tmp_path / "mine.toml").write_text(text)
    assert len(read_protocol(str(tmp_path / "mine.toml")).tasks) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_source_paths_exist(page):
    text = page.read_text(encoding="utf-8")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
    for path in re.findall(r"[\w/]+\.py\b", text):
        assert (ROOT / path).exists() or (ROOT / "hyrs" / path).exists(), path
