"""Every guess about what a column is. A name may suggest a role, but only the cells confirm it.

`draft` reads a header. `infer_schema` settles the rest once the cells are in, and `leaks` leaves out the columns that
would let a model cheat, once the rows are in their bags.
"""

from milcli.data.schema import Schema
from milcli.errors import InputError
from milcli.io.layout import Reading
from milcli.io.schema import bags, dates, kinds, outcomes, roles
from milcli.io.table import Table


def infer_schema(data: Table, table: Table | None, reading: Reading) -> tuple[Schema, list[InputError]]:
    """The schema of the data and its label table, whose fields are settled in place, and the questions still open.

    With a model's schema, only the columns that the model does not have are still to be judged.
    """
    questions = bags.find_bag_column(data, table, reading)
    if table is not None:
        questions += roles.confirm(table, data, reading)
        questions += bags.find_table_columns(table, bags.ids_of(data), data, reading)
    questions += roles.confirm(data, data, reading)
    if reading.schema is None:
        questions += kinds.find_kinds(data, table, reading)
        dates.find_row_ids(data, reading)
    questions += outcomes.check(data, table, reading)
    return Schema(tuple(data.fields), tuple(table.fields) if table else ()), questions
