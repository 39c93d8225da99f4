"""Runs `mil` as a user does, and measures it."""

import compileall
import json
import os
import subprocess
import sys
from functools import cache
from typing import NamedTuple

from benchmarks.common import ROOT, kept, path_of

ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
# A child's peak starts from its parent's size, so a small process in between does the measuring.
MEASURE = """
import json, resource, subprocess, sys
output = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE, text=True).stdout
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([output, used.ru_utime + used.ru_stime, used.ru_maxrss >> (20 if sys.platform == "darwin" else 10)]))
"""


class Run(NamedTuple):
    output: str
    seconds: float  # of the processor, start-up included
    mebibytes: int  # at the peak


def python(*arguments):
    line = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    return Run(*json.loads(subprocess.check_output(line, cwd=ROOT, env=os.environ | ONE_THREAD)))


def mil(*arguments):
    _compile()
    return python("-m", "milcli", *arguments, "--quiet")


def evaluated(*arguments):
    return json.loads(mil("evaluate", *arguments, "--json").output)["results"][0]


@kept
def cross_validated(name, method, folds, *flags):
    """What `mil evaluate` reports: the test folds touch nothing."""
    return evaluated(path_of(name), "--method", method, "--folds", folds, *flags)


@cache
def _compile():
    compileall.compile_dir(ROOT / "milcli", quiet=1)
