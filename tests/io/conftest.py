import pytest

from milcli.data.arrays import dense
from milcli.data.schema import Schema
from milcli.errors import InputError
from milcli.io import Layout, Reading
from milcli.options import declared
from milcli.targets import TASKS
from tests.io.encoded import read_bags


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def reading():
    """Keywords go to `Layout` or to `Reading`, whichever has them.

    `like` are bags that stand for a model, and `features` the names of a model's plain numbers.
    """

    def reading(like=None, saved=None, **options):
        schema = Schema.of_numbers(options.pop("features")) if "features" in options else like and like.schema
        if "task" in options:
            options["outcomes"] = TASKS[options.pop("task")].outcomes
        if isinstance(options.get("labels"), str):
            options["labels"] = [options["labels"]]
        layout = Layout(**{key: options.pop(key) for key in declared(Layout) if key in options})
        made = Reading(layout=layout, **options)
        return made.like(schema, Layout(**saved or {})) if schema else made

    return reading


@pytest.fixture
def load(reading):
    """Read a file or folder that exists."""
    return lambda path, **options: read_bags([str(path)], reading(**options), options.get("like"))


@pytest.fixture
def read(write, load):
    """Read some content as a file."""
    return lambda content, name="data", **options: load(write(name, content), **options)


@pytest.fixture
def refusal(read):
    def refusal(*arguments, **options):
        with pytest.raises(InputError) as error:
            read(*arguments, **{"impute": False} | options)
        return str(error.value)

    return refusal


@pytest.fixture
def plain():
    """Bags as {id: (label, instances)}."""

    def plain(bags):
        labels = [None] * len(bags) if bags.labels is None else bags.labels
        rows = zip(bags.ids, labels, bags, strict=True)
        return {bag: (label, dense(instances).tolist()) for bag, label, instances in rows}

    return plain
