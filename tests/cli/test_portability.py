"""Python without the calls that Windows lacks. This is no test on Windows itself."""

import subprocess
import sys

from tests.helpers import PRELUDE, TEST, TRAIN

WITHOUT_UNIX = """
import os, signal, shlex
import joblib, sklearn.svm  # which rightly expect Unix on Linux
for name in "fcntl resource pwd grp termios".split():
    sys.modules[name] = None
for name in "SIGHUP SIGPIPE SIGKILL pthread_sigmask pthread_kill".split():
    delattr(signal, name)
for name in "fchown fchmod chown getuid geteuid O_TMPFILE sched_getaffinity pread".split():
    vars(os).pop(name, None)
from milcli.cli.main import main
for line in sys.argv[1:]:
    sys.argv[1:] = shlex.split(line)
    try:
        main()
    except SystemExit as end:
        assert not end.code, line
"""


def test_every_command_runs_without_the_calls_of_unix(tmp_path):
    commands = [
        "--version",
        f"train '{TRAIN}' -o model --method smile",
        f"train '{TRAIN}' '--holdout={TEST}' -o model --method linear --min-score 0.1",
        f"predict '{TEST}' -m model -o scores.csv",
        f"evaluate '{TEST}' -m model",
        f"explain '{TEST}' -m model --report page.html",
        "inspect model",
        f"convert '{TEST}' -o test.parquet",
    ]
    line = [sys.executable, "-c", PRELUDE + WITHOUT_UNIX, *commands]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"model", "scores.csv", "page.html", "test.parquet"}
