"""Observable quantities derived from a model's definition, as formulas and as numbers."""
