"""Multiple-instance learning."""
