"""Prints docs/reference.md, from the command's own help."""

import inspect
import textwrap

import typer

from milcli.cli.main import make_app


def commands():
    return typer.main.get_command(make_app()).commands


def entry(option):
    flags = " ".join([", ".join(option.opts + option.secondary_opts), option.metavar or ""]).strip()
    return f"- `{flags}`: {' '.join(option.help.split())}"


def reference():
    """An option is described under the first command that has it."""
    lines, described = (
        ["# Command reference", "", "`make reference` writes this page from `mil COMMAND --help-all`."],
        set(),
    )
    for name, command in commands().items():
        summary, _, examples = inspect.cleandoc(command.help).partition("\n\n\b\nExamples:\n")
        usage = " ".join(command.collect_usage_pieces(None)[1:])
        lines += ["", f"## mil {name} {usage}", "", summary, "", "```", textwrap.dedent(examples), "```"]
        groups = {heading: options for heading, options in command.groups().items() if heading != "Arguments"}
        shared = []
        for heading, options in groups.items():
            known = [each for each in options if entry(each) in described]
            if new := [entry(each) for each in options if each not in known]:
                lines += ["", f"### {heading}", "", *new]
            if known and heading.startswith("For "):
                shared.append("the methods' options")
            elif heading == "Options" or len(known) == 1:
                shared += [f"`{each.opts[0]}`" for each in known]
            elif known:
                shared.append(f"the options under {heading}")
            described.update(new)
        if shared:
            lines += ["", f"It also takes, as described above: {', '.join(dict.fromkeys(shared))}."]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
