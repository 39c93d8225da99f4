"""A command's help, under headings. --help shows the everyday options and a named method's; --help-all shows all."""

import inspect
import shlex
from collections import defaultdict
from dataclasses import Field
from itertools import pairwise
from typing import Any

from typer.core import TyperCommand

from milcli.cli.flags import METHOD, help_of
from milcli.options import declared
from milcli.report import provenance

FIRST = ("Arguments", "Options", "Input", "Cross-validation", METHOD, "Quality gate", "Resources")
# The declared options that the short help shows. It also shows all that have no heading.
EVERYDAY = {
    *("labels", "bag_column", "label_column", "group_column", "ignore_column", "covariates", "merge_groups"),
    *("tile", "encoder"),
    *("method", "like", "task", "positive_label", "threshold", "impute"),
    *("folds", "splits", "holdout", "min_score", "no_worse", "jobs", "memory"),
}
ALL = "--help-all"


class GroupedCommand(TyperCommand):
    def groups(self) -> dict[str, list[Any]]:
        """The parameters under each heading. The general headings come first, and then those of the methods."""
        found = defaultdict(list)
        for parameter in self.params:
            found[_heading(parameter)].append(parameter)
        return {heading: found[heading] for heading in (*FIRST, *found) if heading in found}

    def parse_args(self, ctx: Any, args: list[str]) -> Any:
        ctx.meta["typed"] = list(args)
        token = provenance.command.set(f"{ctx.command_path} {shlex.join(args)}")
        ctx.call_on_close(lambda: provenance.command.reset(token))
        return super().parse_args(ctx, ["--help"] if ALL in args else args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *map(_usage, self.groups().get("Arguments", []))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        typed = ctx.meta.get("typed", [])
        has_methods = any(each.name == "method" for each in self.params)
        for heading, parameters in self.groups().items():
            everyday = [each for each in parameters if each.name in EVERYDAY or heading in FIRST[:2]]
            rows = [_row(each, ctx) for each in (parameters if ALL in typed else everyday)]
            if heading == "Options":
                more = " Add --method NAME for that method's own." if has_methods else ""
                rows += [("-h, --help", f"Show the everyday options.{more}"), (ALL, "Show every option.")]
            _section(formatter, heading, rows)
        if not has_methods or ALL in typed:
            return
        for method in _named_methods(typed):
            own = declared(method)
            listed = [each for each in self.params if each.name in own and _heading(each) not in FIRST]
            rows = [(_row(each, ctx)[0], _help_for(method, own[each.name])) for each in listed]
            _section(formatter, f"For {method.name}", rows, inspect.cleandoc(method.__doc__).partition("\n\n")[0])


def _named_methods(typed: list[str]) -> list[Any]:
    """The methods that --method names. They are found by hand, since the help is shown before options are parsed."""
    from milcli.methods import METHODS

    words = [part.lower() for word in typed for part in word.split("=", 1)]
    return [METHODS[name] for flag, name in pairwise(words) if flag == "--method" and name in METHODS]


def _help_for(method: Any, option: Field[Any]) -> str:
    """The option's help for this method. The SVMs share one declaration of -C, and each has its own default."""
    return help_of(option).replace("by method", f"{getattr(method, 'default_cost', 0):g}")


def _section(formatter: Any, heading: str, rows: list[tuple[str, str]], about: str = "") -> None:
    if rows or about:
        with formatter.section(heading):
            if about:
                formatter.write_text(about)
            if rows:
                formatter.write_dl(rows, col_max=24)


def _row(parameter: Any, ctx: Any) -> tuple[str, str]:
    """The parameter's flags and help. A switch that is off by default is shown without the flag that turns it off."""
    if parameter.param_type_name == "argument":
        return _usage(parameter), parameter.help
    flags, text = parameter.get_help_record(ctx)
    return flags if "[default: on]" in text else flags.partition(" / ")[0], text


def _heading(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return "Arguments"
    return getattr(parameter, "rich_help_panel", None) or "Options"


def _usage(argument: Any) -> str:
    return f"{argument.metavar}{'' if argument.nargs == 1 else '...'}"
