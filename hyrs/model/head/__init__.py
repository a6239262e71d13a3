"""The head: dynamic stages, each read out through the Poincaré ball."""

from hyrs.model.head.head import Head, HeadOutput

__all__ = ["Head", "HeadOutput"]
