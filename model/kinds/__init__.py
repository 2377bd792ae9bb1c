"""The kinds of model. Equation numbers are those of Sinha, Maiti, Ibrahim and Ouyang (2008)."""
