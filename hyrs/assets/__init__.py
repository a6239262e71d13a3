"""The shipped models, with their runs on NWPU val and on the synthetic scene."""
