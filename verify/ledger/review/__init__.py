"""The claims of the review of survival and frailty models."""
