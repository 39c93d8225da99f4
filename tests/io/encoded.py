"""Reading and encoding in one step, so that a test can look at plain numbers."""

from milcli.io import Reading, read_dataset
from milcli.preprocessing.preprocessor import Preprocessor


def encoded(dataset, like=None):
    """`like` are the bags whose encoders to use."""
    return Preprocessor.fit(like.as_dataset() if like else dataset, plain=True).transform(dataset)


def read_bags(sources, reading=None, like=None):
    reading = reading or Reading()
    dataset = read_dataset(sources, reading)
    if reading.schema and not like:
        return Preprocessor(reading.schema).transform(dataset)
    return encoded(dataset, like)
