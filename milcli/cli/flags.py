"""The arguments that commands share, and flags made from declared options."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import Field
from typing import Annotated, Any

import typer

from milcli.options import Option, declared, flag_of

INPUT, METHOD = "Input", "Method"
MOST_NAMED = 4  # methods in a heading


def grouped(heading: str, *names: str, **more: Any) -> Any:
    """A flag that the help lists under this heading."""
    return typer.Option(*names, rich_help_panel=heading, **more)


Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA", help="Tables (CSV, JSON-lines, ARFF, Parquet, xlsx) or folders of bags; - is standard input."
    ),
]
Labels = Annotated[
    list[str] | None,
    grouped(INPUT, "--labels", metavar="FILE", help="A table with each bag's id and label. Repeat it to join tables."),
]
RowPositive = Annotated[
    str | None,
    grouped(INPUT, "--positive-label", metavar="LABEL", help="With --row-labels, which label is the positive one."),
]
Task = Annotated[str | None, grouped(INPUT, "--task", metavar="NAME", help="What the labels are, as for mil train.")]
Grades = Annotated[str | None, grouped(INPUT, "--grades", metavar="A,B,C", help="The grades from lowest to highest.")]
ModelPath = Annotated[str, typer.Option("--model", "-m", metavar="MODEL", help="A model from `mil train`.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only warnings and errors.")]
Report = Annotated[str | None, typer.Option("--report", metavar="FILE.html", help="Also write a web page to share.")]
Output = Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="Where to write; - is standard output.")]
Format = Annotated[
    str | None,
    typer.Option(
        "--format", metavar="csv|jsonl|parquet", help="What to write.  [default: by the extension, or else csv]"
    ),
]

Command = Callable[..., None]


def with_flags(*holders: Any) -> Callable[[Command], Command]:
    """Give a command one flag for each option of these dataclasses, in place of its `**options`."""

    def decorate(command: Command) -> Command:
        owners = defaultdict(list)
        for holder in holders:
            for name in declared(holder):
                owners[name].append(holder)
        methods = [holder for holder in holders if hasattr(holder, "name")]
        *own, _ = inspect.signature(command).parameters.values()
        flags = [_flag(declared(users[0])[name], _heading(users, methods)) for name, users in owners.items()]
        command.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in [*own, *flags]}
        return command

    return decorate


def _heading(users: list[Any], methods: list[Any]) -> str | None:
    """The heading for an option of these `users`. A method's option is listed under the methods that take it."""
    if users[0] not in methods:
        return getattr(users[0], "heading", None)
    others = [method for method in methods if method not in users]
    if not others:
        return METHOD
    if len(others) == 1:
        return f"For every method but {others[0].name}"
    if len(users) > MOST_NAMED:
        return f"For {users[0].family}"
    return f"For {', '.join(method.name for method in users)}"


def help_of(each: Field[Any]) -> str:
    """The option's help, with its default if it has one."""
    spec: Option = each.metadata["option"]
    if each.default is False or each.default in (None, ()):
        return spec.help
    return f"{spec.help}  [default: {'on' if each.default is True else each.default}]"


def _flag(each: Field[Any], heading: str | None) -> inspect.Parameter:
    """The option as a parameter for Typer. It takes text and defaults to None; the option's parser checks it."""
    spec: Option = each.metadata["option"]
    text, flag = help_of(each), flag_of(each)
    heading = spec.group or heading or ""
    kind: Any
    if isinstance(each.default, bool):
        kind = bool
        info = grouped(heading, spec.flag or f"{flag}/--no-{flag[2:]}", help=text)
    else:
        kind = list[str] if spec.repeatable else str
        info = grouped(heading, flag, help=text, metavar=spec.metavar)
    annotation = Annotated[kind | None, info]
    return inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
