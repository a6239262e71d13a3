"""Building the general model, from several data sets that each label only some things."""
