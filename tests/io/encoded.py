"""Reading and encoding in one step, so that a test can look at plain numbers."""

from milcli.io import Reading, read_dataset
from milcli.preprocessing.preprocessor import Preprocessor, state_of_format_2


def encoded(dataset, schema=None):
    if schema is None:
        return Preprocessor.fit(dataset).transform(dataset)
    kinds = {each.name: each.kind for each in schema.features}
    categories = {each.name: each.categories for each in schema.features if each.categories}
    return Preprocessor.from_state(state_of_format_2(schema.names, kinds, categories)).transform(dataset)


def read_bags(sources, reading=None):
    reading = reading or Reading()
    return encoded(read_dataset(sources, reading), reading.schema)
