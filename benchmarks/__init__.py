"""Measurements of speed and accuracy. Each module is a command: see docs/results.md and docs/scale.md."""
