"""The arguments that commands share, and flags made from declared options."""

import inspect
from collections.abc import Callable
from dataclasses import Field
from typing import Annotated, Any

import typer

from milcli.options import Option, declared, flag_of

Data = Annotated[
    list[str], typer.Argument(metavar="DATA", help="CSV, JSON-lines or ARFF files, or folders; - is standard input.")
]
Labels = Annotated[
    str | None, typer.Option("--labels", metavar="FILE", help="A table of bag id, label and perhaps group.")
]
RowPositive = Annotated[
    str | None, typer.Option("--positive-label", metavar="LABEL", help="The positive one of the --row-labels.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="No progress, remarks or warnings; only errors.")]
Report = Annotated[str | None, typer.Option("--report", metavar="FILE.html", help="Also write a page with pictures.")]
Output = Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="Where to write; - is standard output.")]
Format = Annotated[
    str | None, typer.Option("--format", metavar="csv|jsonl", help="By the output's extension, or else csv.")
]

Command = Callable[..., None]


def with_flags(*holders: Any) -> Callable[[Command], Command]:
    """Give a command one flag for each option of these dataclasses, in place of its `**options`."""

    def decorate(command: Command) -> Command:
        fields = {name: each for holder in holders for name, each in declared(holder).items()}
        methods = [holder for holder in holders if hasattr(holder, "name")]
        *own, _ = inspect.signature(command).parameters.values()
        flags = [_flag(each, methods) for each in fields.values()]
        command.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in [*own, *flags]}
        return command

    return decorate


def typed(options: dict[str, Any], *holders: Any) -> dict[str, Any]:
    """The options of these dataclasses that the user gave."""
    names = {name for holder in holders for name in declared(holder)}
    return {name: value for name, value in options.items() if name in names and value not in (None, [])}


def _flag(each: Field[Any], methods: list[Any]) -> inspect.Parameter:
    """Every flag defaults to None and takes text, so that the option's own parser has the only say."""
    spec: Option = each.metadata["option"]
    text, flag = spec.help, flag_of(each)
    users = [method.name for method in methods if each.name in declared(method)]
    others = [method.name for method in methods if method.name not in users]
    if users and others:
        scope = f"For {', '.join(users)}" if len(users) < len(others) else f"Not for {', '.join(others)}"
        text = f"({scope}.) {text}"
    kind: Any
    if isinstance(each.default, bool):
        text += "  [default: on]" if each.default else ""
        kind, info = bool, typer.Option(spec.flag or f"{flag}/--no-{flag[2:]}", help=text)
    else:
        text += "" if each.default in (None, ()) else f"  [default: {each.default}]"
        kind, info = list[str] if spec.repeatable else str, typer.Option(flag, help=text, metavar=spec.metavar)
    annotation = Annotated[kind | None, info]
    return inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
