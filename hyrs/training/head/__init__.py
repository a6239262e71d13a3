"""Training the head: its examples, their matching to labels, and its objective."""
