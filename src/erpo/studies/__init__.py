"""Studies: many runs from one file, sharing what they can."""
