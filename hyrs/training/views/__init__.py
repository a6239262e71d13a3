"""What training looks at: augmented views of labelled images, and their cached features."""
