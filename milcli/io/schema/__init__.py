"""Every guess about what a column is. A name may suggest a role, but only the cells confirm it.

`draft` reads a header. `infer_schema` decides the rest when the cells have been read. When the rows are in their bags,
`leaks` leaves out the columns that would let a model cheat.
"""

from milcli.data.schema import Schema
from milcli.errors import InputError
from milcli.io.layout import Reading
from milcli.io.schema import bags, dates, kinds, outcomes, relations, roles
from milcli.io.table import Table


def infer_schema(data: Table, table: Table | None, reading: Reading) -> tuple[Schema, list[InputError]]:
    """Decide the fields of the data and its label table, in place. Return the schema, and the errors for the user.

    With a model's schema, only the columns that the model does not have are judged.
    """
    questions = bags.find_bag_column(data, table, reading)
    if table is not None:
        questions += roles.confirm(table, data, reading)
        questions += bags.find_table_columns(table, bags.ids_of(data), data, reading)
    questions += roles.confirm(data, data, reading)
    if reading.schema is None:
        relations.find_relation(table if table and table.having("label") else data, reading)
        questions += kinds.find_kinds(data, table, reading)
        dates.find_row_ids(data, reading)
    questions += outcomes.check(data, table, reading)
    return Schema(tuple(data.fields), tuple(table.fields) if table else ()), questions
