"""Every public function and estimator lists its parameters, and its example runs as it is written."""

import doctest
import inspect
import re

import pytest

import milcli
from tests.helpers import ROOT

NAMES = [name for name in milcli.__all__ if not name.endswith(("Error", "Warning", "__"))]


@pytest.mark.parametrize("name", NAMES)
def test_a_docstring(name, tmp_path, monkeypatch):
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    monkeypatch.chdir(tmp_path)
    text, parameters = inspect.getdoc(getattr(milcli, name)), inspect.signature(getattr(milcli, name)).parameters
    named = {key for key, each in parameters.items() if each.kind != each.VAR_KEYWORD}
    assert named <= set(re.findall(r"^\*?(\w+) : ", text, re.MULTILINE))
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, name, None, None))
    assert result.attempted and not result.failed
