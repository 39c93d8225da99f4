from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

import milcli
from milcli.cli.main import make_app
from milcli.evaluation import bootstrap
from tests.helpers import TRAIN

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public benchmark sets are not in ../shared/data; they have no licence to be shipped")
    return SHARED_DATA


@pytest.fixture
def mil(tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bootstrap, "MOST_DRAWS", 50)

    def run(*arguments, code=0, input=None):
        words = [str(argument) for argument in arguments]
        result = CliRunner().invoke(make_app(words[:1]), words, input=input, prog_name="mil", catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture(scope="session")
def sample_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "sample.joblib"
    milcli.SMILE().fit(milcli.read_bags(TRAIN)).save(path)
    return path
