"""Every benchmark but the papers' tables."""

import subprocess
import sys

for module in (
    "wide",
    "dual",
    "scale",
    "speed",
    "decisions",
    "tasks",
    "raw",
    "reading",
    "nights",
    "weeks",
    "events",
    "many_bags",
    "follow_up",
    "claims",
    "weka",
):
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}"], check=True)
