"""Makes docs/flags.md: `python -m tests.flag_reference > docs/flags.md`"""

from mlx_rep.cli.arguments import build_parser, shown
from mlx_rep.settings import FIELDS

INTRODUCTION = """# Flags

A flag with a *Values* entry is also a field of `Settings`, with underscores for dashes.

- `--stop`, `--ban-strings` and `--dry-breakers` take several strings, as typed: write a newline as
  `$'\\n'`. `--dry-breakers` with none turns breakers off.
- In `--ban-tokens` and `--exempt-tokens` a whole number is an id. For the text 7, write `'"7"'`.
- A switch such as `--penalize-prompt` has an opposite, `--no-penalize-prompt`.
- Only the answer goes to stdout. On a terminal its control characters are escaped; a pipe or a file
  gets the exact text.

| Exit status | Meaning |
|---|---|
| 0 | An answer, whatever its `finish_reason`. One that was cut short gets a line on stderr. |
| 1 | With `--each`, some inputs failed. |
| 2 | Bad input. One line on stderr names the cause. |
| 130, 141 | Ctrl-C, or a closed pipe. |
"""


def reference():
    lines = [INTRODUCTION.rstrip()]
    for group in build_parser()._action_groups[2:]:  # noqa: SLF001  (argparse has no other way)
        lines += ["", f"## {group.title.capitalize()}", ""]
        lines += ["| Flag | Default | Values | Meaning |", "|---|---|---|---|"]
        for action in group._group_actions:  # noqa: SLF001
            meaning, _, default = (action.help % vars(action)).partition(" (default: ")
            default, values = default.removesuffix(")"), ""
            if field := FIELDS.get(action.dest):
                default, values = shown(field.default), str(field.metadata["kind"])
            elif action.choices:
                meaning += f" One of {', '.join(action.choices)}."
            meaning = meaning.replace("<__media__>", "`<__media__>`")
            cells = [f"`{action.option_strings[0]}`", default and f"`{default}`", values, meaning]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
