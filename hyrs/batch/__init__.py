"""Detect in many files, going on past those that cannot be read."""

from hyrs.batch.command import detect_to_file
from hyrs.batch.job import Found, Job, detect

__all__ = ["Found", "Job", "detect", "detect_to_file"]
