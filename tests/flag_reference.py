"""Makes docs/flags.md: `python -m tests.flag_reference > docs/flags.md`"""

from mlx_rep.cli.arguments import (
    build_parser,
    check_parser,
    extract_parser,
    mcp_parser,
    read_parser,
    serve_parser,
    shown,
)
from mlx_rep.cli.commands import accept_parser, correct_parser, export_parser, review_parser
from mlx_rep.settings import FIELDS

INTRODUCTION = """# Flags

A flag with a *Values* entry is also a field of `Settings`, with underscores for dashes.
`mlx-rep read` and `mlx-rep serve` take those and the flags for the model, and `read` also those for
many files. `read` has the defaults of the `ocr` preset, which `read --help-all` shows.
`serve` has a `--max-tokens` of 8192.

- `--stop`, `--ban-strings` and `--dry-breakers` take several strings, as typed: write a newline as
  `$'\\n'`. `--dry-breakers` with none turns breakers off.
- In `--ban-tokens` and `--exempt-tokens` a whole number is an id. For the text 7, write `'"7"'`.
- A switch such as `--penalize-prompt` has an opposite, `--no-penalize-prompt`.
- `mlx-rep samples` writes the files that the docs use to the current folder.
- Only the answer goes to stdout. On a terminal its control characters are escaped; a pipe or a file
  gets the exact text.

| Exit status | Meaning |
|---|---|
| 0 | An answer, whatever its `finish_reason`. One that was cut short gets a line on stderr. |
| 1 | Some inputs failed, a file was kept, a schema's answer was hurried, or `check` failed. |
| 2 | Bad input. One line on stderr names the cause. |
| 130, 141 | Ctrl-C, or a closed pipe. |
"""


def table(title, actions):
    lines = ["", f"## {title}", "", "| Flag | Default | Values | Meaning |", "|---|---|---|---|"]
    for action in actions:
        meaning, _, default = (action.help % vars(action)).partition(" (default: ")
        default, values = default.removesuffix(")"), ""
        if field := FIELDS.get(action.dest):
            default, values = shown(field.default), str(field.metadata["kind"])
        elif action.choices:
            meaning += f" One of {', '.join(action.choices)}."
        meaning = meaning.replace("<__media__>", "`<__media__>`")
        name = next(iter(action.option_strings), action.metavar)
        lines.append(
            f"| {' | '.join([f'`{name}`', default and f'`{default}`', values, meaning])} |"
        )
    return lines


def groups(parser):
    """argparse has no public way."""
    return {group.title: group._group_actions for group in parser._action_groups}  # noqa: SLF001


def reference():
    lines, main = [INTRODUCTION.rstrip()], list(groups(build_parser()).items())[2:]
    for title, actions in main:
        lines += table(title.capitalize(), actions)
    shared = {action.help for _, actions in main for action in actions}
    for parser in (
        read_parser(),
        extract_parser(),
        serve_parser(),
        mcp_parser(),
        check_parser(),
        review_parser(),
        accept_parser(),
        correct_parser(),
        export_parser(),
    ):
        actions = [action for group in groups(parser).values() for action in group]
        own = [a for a in actions if a.help not in shared and not a.dest.startswith("help")]
        own = [a for a in own if a.dest not in FIELDS or parser.prog.endswith(("extract", "check"))]
        lines += table(f"`{parser.prog}`", own)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
