"""Adding classes to a trained model without forgetting the old ones."""
