import hashlib
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from hyrs.data.labels import download
from hyrs.data.labels.formats import nwpu
from hyrs.data.labels.layouts import read_split
from tests.helpers import as_nwpu, run_cli, write_toy_set


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The archive's file, on a loopback server that stands in for the Hub."""
    write_toy_set(tmp_path / "source" / nwpu.ARCHIVE_FOLDER, as_nwpu, ["ship"])
    archive = download.NWPU_ARCHIVE
    path = tmp_path / "datasets" / archive.repository / "resolve" / archive.revision / archive.file
    shutil.make_archive(str(path.with_suffix("")), "zip", tmp_path / "source")
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setattr(download, "NWPU_ARCHIVE", replace(archive, sha256=digest))
    monkeypatch.setenv("HYRS_HOME", str(tmp_path / "home"))
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield path
        server.shutdown()


def test_download_then_read_then_no_second_download(served, capsys):
    assert run_cli("download", "nwpu") == 0
    printed = capsys.readouterr()
    assert "100%" in printed.err
    assert len(read_split(Path(printed.out.strip()), "val").samples) == 2
    served.unlink()
    assert run_cli("download", "nwpu") == 0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(Path.unlink, "Cannot download"), (lambda path: path.write_bytes(b"x"), "checksum is wrong")],
)
def test_a_failed_download_says_what_to_do_and_leaves_nothing(served, capsys, spoil, message):
    spoil(served)
    assert run_cli("download", "nwpu") == 1
    error = capsys.readouterr().err
    assert message in error
    assert "Try again" in error
    assert list(nwpu.download_dir().iterdir()) == []
