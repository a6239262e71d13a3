"""Keep the process's memory flat over a long job, in which every tensor has a new size."""

import ctypes
import os
import platform
import time

INTERVAL = 2  # Seconds. Pages that are given back cost time to take again.
_last = time.monotonic()

# oneDNN and PyTorch would each keep the kernels and buffers of 1,024 sizes.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def release_freed_memory(at_once: bool) -> None:
    """glibc holds on to the holes that tensors leave."""
    global _last
    if (at_once or time.monotonic() - _last > INTERVAL) and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
        _last = time.monotonic()
