import re

import pytest

from milcli.cli.help import EVERYDAY
from milcli.cli.main import COMMANDS
from milcli.methods import METHODS
from tests.helpers import process
from tests.reference import commands


def flags_in(text):
    return set(re.findall(r"(?:^  |, |/ )(--?[\w-]+)", text, re.MULTILINE))


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_the_help_fits_a_screen(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    lines = process(command, "--help").stdout.splitlines()
    assert 30 < len(lines) <= 60 and max(map(len, lines)) <= 100


@pytest.mark.parametrize("command", COMMANDS)
def test_one_flag_shows_every_option(mil, command):
    every = {each.opts[0] for each in commands()[command].params if each.param_type_name == "option"}
    assert every <= flags_in(mil(command, "--help-all").stdout) and "--help-all" in mil(command, "-h").stdout


def test_the_everyday_options_exist():
    assert {each.name for each in commands()["train"].params + commands()["evaluate"].params} >= EVERYDAY


def test_a_method_adds_its_own_options_with_its_own_defaults(mil):
    def added(*line):
        return flags_in(mil("train", *line).stdout) - flags_in(mil("train", "--help").stdout)

    assert "--c1" in added("--method", "smile", "--help") and "--epochs" not in added("--method", "smile", "--help")
    assert "--epochs" in added("--help", "--method=attention") and not added("--method=none", "--help")
    for name in ("smile", "set-kernel", "mi-svm-bag"):
        (line,) = re.findall(r"-C NUMBER[^\]]*\]", mil("train", "--method", name, "--help").stdout)
        assert " ".join(line.split()).endswith(f"[default: {METHODS[name].default_cost:g}]")
