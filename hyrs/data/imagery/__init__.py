"""Scenes, how they are read, and where they lie on Earth."""
