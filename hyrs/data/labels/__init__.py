"""Label formats, splits and protocols."""
