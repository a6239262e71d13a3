"""What a user would be sorry to lose: their imagery, labels, verdicts and lessons."""

from hyrs.project.project import Project

__all__ = ["Project"]
