"""The flags. Those for Settings are made from its fields."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path
from typing import Any, NoReturn

from mlx_rep.inputs.text_files import decode
from mlx_rep.settings import (
    DEFAULT_DPI,
    DEFAULT_MODEL,
    DEFAULT_PROMPT,
    DTYPES,
    FIELDS,
    PRESETS,
    PROMPT,
    Settings,
    kinds,
)

_NEEDS = {"output": "each", "pages": "each", "dpi": "each"}
_EXCLUDES = {
    "each": ["image", "chat", "json", "report", "show_prompt", "predicted"],
    "chat": ["json", "report", "show_prompt", "predicted"],
    "show_prompt": ["json", "report"],
    "prompt": ["prompt_file"],
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see --help)")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def shown(default: Any) -> str:
    """A default, as help and the docs write it."""
    if default is None or default == ():
        return "none"
    if isinstance(default, tuple):
        return ",".join(default) if all(map(str.isalpha, default)) else " ".join(map(repr, default))
    return str(default)


def _token(text: str) -> int | str:
    """A whole number is an id. In double quotes, it is text."""
    if re.fullmatch(r"-?[0-9]+", text):
        return int(text)
    return text[1:-1] if re.fullmatch(r'"-?[0-9]+"', text) else text


def _form(kind: kinds.Kind) -> dict[str, Any]:
    match kind:
        case kinds.Switch():
            return {"action": argparse.BooleanOptionalAction}
        case kinds.Integer():
            return {"type": int, "metavar": "N"}
        case kinds.Number():
            return {"type": float, "metavar": "X"}
        case kinds.Choice(options):
            return {"type": type(options[0]), "choices": options}
        case kinds.Strings():
            return {"action": "extend", "nargs": "*", "metavar": "TEXT"}
        case kinds.Tokens():
            return {"action": "extend", "nargs": "+", "type": _token, "metavar": "TOKEN"}
        case kinds.Subset(options):
            return {"metavar": f"{','.join(options)}|none"}
    return {"metavar": "JSON" if isinstance(kind, kinds.Biases) else "TEXT"}


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="mlx-rep",
        usage="%(prog)s [--model NAME] [--image PATH ...] [--prompt TEXT] [options]",
        description="Ask a vision-language model about images, without runaway repetition.",
        allow_abbrev=False,
    )
    add = parser.add_argument_group("model").add_argument
    add(
        "--model",
        default=DEFAULT_MODEL,
        metavar="NAME",
        help="A hub name or a folder. (default: %(default)s)",
    )
    add("--adapter-path", metavar="FOLDER", help="LoRA weights to apply.")
    add("--revision", metavar="NAME", help="A branch, tag or commit on the hub.")
    add("--trust-remote-code", action="store_true", help="Let the model's own Python code run.")
    add(
        "--dtype",
        choices=DTYPES.options,
        default="auto",
        help="auto is float32 on a Linux CPU, and elsewhere the checkpoint's. (default: auto)",
    )
    add("--preset", choices=PRESETS, help="Settings for a kind of work; flags override it.")

    groups = {PROMPT: parser.add_argument_group(PROMPT)}
    add = groups[PROMPT].add_argument
    add("--image", action="extend", nargs="+", metavar="PATH", help="Paths or URLs; - reads stdin.")
    add(
        "--prompt",
        nargs="+",
        metavar="TEXT",
        help=f"The question; <__media__> places an image. (default: {DEFAULT_PROMPT})",
    )
    add("--prompt-file", metavar="FILE", help="The prompt, in UTF-8 or UTF-16; - reads stdin.")
    add("--predicted", metavar="FILE", help="Text that you expect; it only speeds the answer.")
    add("--chat", action="store_true", help="Talk, with /image PATH, /clear and /exit.")

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="Print the result as one JSON object.")
    add("--report", metavar="FILE.html", help="Write a page that shows why each token was chosen.")
    add("--show-prompt", action="store_true", help="Print the templated prompt, and stop.")
    add("--verbose", action="store_true", help="Print speed and peak memory on stderr.")

    add = parser.add_argument_group("many files").add_argument
    add(
        "--each",
        action="extend",
        nargs="+",
        metavar="PATH",
        help="Folders, pictures and PDFs: a result for each page.",
    )
    add(
        "--output",
        metavar="FILE.jsonl",
        help="The results file; a rerun resumes it. (default: stdout)",
    )
    add("--pages", metavar="1-3,7", help="The pages of each PDF or TIFF to read. (default: all)")
    add(
        "--dpi",
        type=int,
        metavar="N",
        help=f"The resolution of PDF pages. (default: {DEFAULT_DPI})",
    )

    for name, field in FIELDS.items():
        if (title := field.metadata["group"]) not in groups:
            groups[title] = parser.add_argument_group(title)
        text = f"{field.metadata['help']} (default: {shown(field.default)})"
        form = _form(field.metadata["kind"])
        groups[title].add_argument(flag(name), default=argparse.SUPPRESS, help=text, **form)
    return parser


def parse(argv: list[str] | None) -> tuple[argparse.Namespace, Settings]:
    """The flags, checked against each other. `prompt` is the text, or None in a bare chat."""
    args = build_parser().parse_args(argv)
    used = {name for name, value in vars(args).items() if value is not None and value is not False}
    for name, needed in _NEEDS.items():
        if name in used and needed not in used:
            raise ValueError(f"{flag(name)} needs {flag(needed)}")
    for name, others in _EXCLUDES.items():
        if name in used and (clash := used.intersection(others)):
            raise ValueError(f"{flag(name)} can't be combined with {flag(min(clash))}")
    if "trace" in used and not used & {"json", "report"}:
        raise ValueError("--trace needs --json or --report to show it")
    if [*(args.image or ()), args.prompt_file, args.predicted].count("-") + args.chat > 1:
        raise ValueError(
            "only one of --image -, --prompt-file -, --predicted - and --chat can read stdin"
        )

    fields = {name: value for name, value in vars(args).items() if name in FIELDS}
    settings = Settings(args.preset, **({"trace": True} if args.report else {}) | fields)
    if args.predicted is not None:
        args.predicted = _read_text(args.predicted, "predicted text")
    if args.prompt_file is not None:
        args.prompt = _read_text(args.prompt_file, "prompt file").rstrip("\n")
        if not args.prompt.strip():
            raise ValueError(f"the prompt file {args.prompt_file} is empty")
    elif args.prompt:
        args.prompt = " ".join(args.prompt)
    elif not args.chat:
        args.prompt = DEFAULT_PROMPT
    return args, settings


def _read_text(name: str, role: str) -> str:
    try:
        return decode(sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes())
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise ValueError(f"cannot read the {role} {name}: {cause}") from error
