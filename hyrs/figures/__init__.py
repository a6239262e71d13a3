"""Plots, maps and pictures."""
