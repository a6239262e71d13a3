"""The shapes of objects, from Segment Anything. Needs `hyrs[outlines]`."""

from hyrs.outlines.table import OUTLINE, outlined_table, summary, with_outlines

__all__ = ["OUTLINE", "outlined_table", "summary", "with_outlines"]
