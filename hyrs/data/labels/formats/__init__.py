"""One module for each label format. Each has `entries(path)`, empty if the path is not its."""
