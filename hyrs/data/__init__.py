"""Imagery, labels, data sets and open-world protocols."""
