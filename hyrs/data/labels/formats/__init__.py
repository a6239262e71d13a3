"""One module for each label format. Each has `found_in(source)`, which gives its entries."""
