"""Everything that holds bags out: folds, calibration, tuning, blending, metrics and significance."""
