"""The workflows that the commands call, and the estimators, which alone need scikit-learn."""
