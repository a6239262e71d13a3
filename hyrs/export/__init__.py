"""Write detections to files, and never over what a user would miss."""

from hyrs.export.exporter import PLACED, Exporter, check_format, check_placeable
from hyrs.export.output import Output

__all__ = [
    "PLACED",
    "Exporter",
    "Output",
    "check_format",
    "check_placeable",
]
