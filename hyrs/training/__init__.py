"""Augmentation, matching, losses and the training loop."""
