"""Until its callers import it from `pictures`."""

from hyrs.figures.pictures import data_url

__all__ = ["data_url"]
