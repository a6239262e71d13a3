"""Poincaré ball operations and their 2-D projections."""
