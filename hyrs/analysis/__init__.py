"""Runs, and everything that is a cheap function of one."""
