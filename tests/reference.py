"""Prints docs/reference.md, from the command's own help."""

import inspect
import textwrap

import typer

from milcli.cli.main import make_app


def commands():
    return typer.main.get_command(make_app()).commands


def reference():
    lines = ["# Command reference", "", "`make reference` writes this page from the command itself."]
    for name, command in commands().items():
        summary, _, examples = inspect.cleandoc(command.help).partition("\n\n\b\nExamples:\n")
        arguments = [
            each.metavar + "..." * (each.nargs != 1) for each in command.params if each.param_type_name == "argument"
        ]
        lines += ["", f"## mil {name} {' '.join(arguments)}", "", summary, "", "```", textwrap.dedent(examples), "```"]
        lines += ["", "| Option | Meaning |", "|---|---|"]
        for each in command.params:
            if each.param_type_name == "option":
                flags = " ".join([", ".join(each.opts + each.secondary_opts), each.metavar or ""]).strip()
                lines.append("| `{}` | {} |".format(flags.replace("|", "\\|"), " ".join(each.help.split())))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
