from pathlib import Path


def check(names, output):
    tanks = names["tanks"]
    assert tanks.total.low == tanks.total.high == tanks.detected > 0
    assert Path("count.pdf").read_bytes().startswith(b"%PDF")
