"""The manual's commands, examples and links.

A page's examples run from top to bottom, in one folder with scene.tif, more-scenes/ and DATA:
- A line `hyrs ...`, indented by four spaces, runs with its [optional parts].
- A ```python block runs, in one namespace with the page's others.
- A block that opens like ```toml title="mine.toml" is saved under that name.

tests/manual/PAGE.py (your_data.py for your-data.md) may define any of these:
- `prepare()` writes more files into the folder, first.
- `PARSED_ONLY` is a pattern for the commands and Python blocks that are too slow to run.
- `check(names, output)` asserts on the files, the Python names and what was printed, last.
"""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import pytest
import typer

from hyrs.cli import cli
from hyrs.data.labels.protocol import read_protocol
from tests.helpers import UTM, as_nwpu, run_cli, tanks, write_raster, write_toy_set

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(
    r'^```(?P<language>\w*)(?: title="(?P<file>[^"]+)")?\n(?P<block>(?s:.*?))^```'
    r"|^    (?:torchrun .*|\S*/)?hyrs (?P<command>[^#\n]*)",
    re.MULTILINE,
)
# These take minutes, or need a server. Other tests run them on less.
PARSED_ONLY = "^(app|download|figures|teach|train)|--scheduler"


@pytest.fixture
def folder(tmp_path, monkeypatch, own_home):
    """With the files that the manual names."""
    monkeypatch.chdir(tmp_path)
    Path("more-scenes").mkdir()
    for name in ("scene.tif", "more-scenes/other.tif"):
        write_raster(Path(name), tanks(), **UTM)
    write_toy_set(Path("DATA"), as_nwpu, ["ship"], train=1, val=1)
    return tmp_path


def examples(page):
    return list(EXAMPLE.finditer(page.read_text(encoding="utf-8")))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples(page, folder, capfd):
    own = ROOT / "tests" / "manual" / f"{page.stem.lower().replace('-', '_')}.py"
    hooks = runpy.run_path(own) if own.exists() else {}
    slow, names = re.compile(hooks.get("PARSED_ONLY", PARSED_ONLY)), {}
    hooks.get("prepare", lambda: None)()
    for example in examples(page):
        if line := example["command"]:
            run_command(line, parse_only=slow.search(line))
        elif example["language"] == "python":
            code = compile(example["block"], page.name, "exec")
            if not slow.search(example["block"]):
                exec(code, names)
            if re.search(r'^found = .*detect\("scene.tif"\)', example["block"], re.MULTILINE):
                assert "storage tank" in set(names["found"]["label"])
        else:
            save_block(example)
    hooks.get("check", lambda names, output: None)(names, capfd.readouterr().out)


def run_command(line, parse_only):
    name, *arguments = shlex.split(line.replace("[", "").replace("]", ""))
    command, words = typer.main.get_command(cli).commands[name], [*arguments]
    if words and words[0] in getattr(command, "commands", ()):
        command = command.commands[words.pop(0)]
    assert command.make_context(name, words), line
    if not parse_only:
        assert run_cli(name, *arguments) == 0, line


def save_block(example):
    path = Path(example["file"] or f"example.{example['language']}")
    path.write_text(example["block"], encoding="utf-8")
    if example["language"] == "toml":
        tasks = tomllib.loads(example["block"]).get("tasks")
        if isinstance(tasks, list):
            assert len(read_protocol(str(path)).tasks) == len(tasks)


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
