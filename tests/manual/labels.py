PARSED_ONLY = "TREES"  # tests/data/test_points.py and tests/outlines/ run these on less.
