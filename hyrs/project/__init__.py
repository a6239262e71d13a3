"""What a user would be sorry to lose: their imagery, labels, verdicts and lessons."""
