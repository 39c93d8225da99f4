import pytest

from milcli.data.arrays import dense
from milcli.data.encoding import Encoding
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
    """Keywords go to `Layout` or to `Reading`, whichever has them. `features` stands for a schema."""

    def reading(**options):
        if "features" in options:
            options["schema"] = Encoding.of_numbers(options.pop("features"))
        if "task" in options:
            options["label_kind"] = TASKS[options.pop("task")].label_kind
        layout = Layout(**{key: options.pop(key) for key in declared(Layout) if key in options})
        return Reading(layout=layout, **options)

    return reading


@pytest.fixture
def load(reading):
    """Read a file or folder that exists."""
    return lambda path, **options: read_bags([str(path)], reading(**options))


@pytest.fixture
def read(write, load):
    """Read some content as a file."""
    return lambda content, name="data", **options: load(write(name, content), **options)


@pytest.fixture
def refusal(read):
    def refusal(*arguments, **options):
        with pytest.raises(InputError) as error:
            read(*arguments, **options)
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
