"""What a fit expects of a patient's future."""
