"""The flags. Those for Settings are made from its fields."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mlx_rep.cli.commands import OVERWRITE_A_REPORT, Parser
from mlx_rep.inputs.text_files import decode
from mlx_rep.reading.document import FORMATS
from mlx_rep.reading.options import EFFORT, TEXT_LAYER, reading_settings
from mlx_rep.reading.recognise.dialects import NAMES
from mlx_rep.settings import (
    DEFAULT_CACHE_SIZE,
    DEFAULT_DPI,
    DEFAULT_MODEL,
    DEFAULT_PROMPT,
    DEFAULT_READER,
    DTYPES,
    FIELDS,
    PRESETS,
    PROMPT,
    Settings,
    kinds,
)
from mlx_rep.settings.schemas import Schema

_NEEDS = ("redo", "output"), ("figures", "to")
_NEED_EACH = ("output", "each"), ("pages", "each"), ("dpi", "each"), ("password", "each")
_COMMANDS = """commands, each with a --help of its own:
  read      Turn PDFs and pictures into Markdown.
  extract   Take fields from documents, each quoted from its page.
  serve     Serve a model to OpenAI clients, and documents to Docling's.
  mcp       Let an agent read and extract.
  review    List a run's pages that have an error or a doubt.
  accept    Take pages out of the review as they are.
  correct   Put your own text in place of a page's.
  export    Write a run's results as a table, or beside each picture.
  check     Test a model on this machine, beside mlx-vlm.
  samples   Put a sample PDF and picture in the current folder."""
# What `--help` and `read --help` show. `--help-all` has the rest.
_FOR_A_QUESTION = {
    "help", "help_all", "model", "preset", "image", "prompt", "chat", "each", "output",
    "json",
}  # fmt: skip
_FOR_A_READER = {
    "help", "help_all", "paths", "to", "format", "figures", "keep_headers", "page_marks",
    "overwrite", "report", "text_layer", "pages", "output", "redo", "password", "model",
    "second_model", "effort",
}  # fmt: skip
_LONGEST_QUEUE = 256
# A client that sends no limit, as Docling doesn't, expects the whole of a dense page.
_FOR_A_SERVER = {"max_tokens": 8192}
_EXCLUDES = {
    "each": ["image", "video", "chat", "json", "report", "show_prompt"],
    "chat": ["video", "json", "report", "show_prompt", "predicted"],
    "show_prompt": ["video", "json", "report"],
    "prompt": ["prompt_file"],
}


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
        case kinds.Shape():
            return {"nargs": "+", "type": int, "metavar": "N"}
        case Schema():
            return {"metavar": "FILE"}
    return {"metavar": "JSON" if isinstance(kind, (kinds.Biases, kinds.JsonObject)) else "TEXT"}


def build_parser(shows_all: bool = True) -> Parser:
    parser = Parser(
        prog="mlx-rep",
        usage="%(prog)s [--model NAME] [--image PATH ...] [--prompt TEXT] [options]\n"
        "       %(prog)s COMMAND ...",
        description="Ask a vision-language model about images, without runaway repetition.\n\n"
        + _COMMANDS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--help-all", action="help", help="show every flag and exit")
    parser.add_argument("--version", action="version", version=f"mlx-rep {version('mlx-rep')}")
    _add_model(parser, DEFAULT_MODEL)
    prompt = parser.add_argument_group(PROMPT)
    add = prompt.add_argument
    add("--image", action="extend", nargs="+", metavar="PATH", help="Paths or URLs; - reads stdin.")
    add("--video", action="extend", nargs="+", metavar="PATH", help="For a model that takes video.")
    _add_prompt(prompt, f"The question; <__media__> places an image. (default: {DEFAULT_PROMPT})")
    add("--predicted", metavar="FILE", help="Text that you expect; it only speeds the answer.")
    add("--chat", action="store_true", help="Talk, with /image PATH, /clear and /exit.")

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="Print the result as one JSON object.")
    add("--report", metavar="FILE.html", help="Write a page that shows why each token was chosen.")
    add("--overwrite", action="store_true", help=OVERWRITE_A_REPORT)
    add("--show-prompt", action="store_true", help="Print the templated prompt, and stop.")
    add("--verbose", action="store_true", help="Print speed and peak memory on stderr.")

    many = parser.add_argument_group("many files")
    each = "Folders, pictures and PDFs: a result for each page."
    many.add_argument("--each", action="extend", nargs="+", metavar="PATH", help=each)
    _add_run(many, str(DEFAULT_DPI))
    _add_settings(parser, prompt)
    _hide(parser, lambda name: not shows_all and name not in _FOR_A_QUESTION)
    return parser


def read_parser(shows_all: bool = True) -> Parser:
    parser = Parser(
        prog="mlx-rep read",
        usage="%(prog)s PATH ... [--to FOLDER] [--output FILE.jsonl] [options]",
        description="Read PDFs and pictures into Markdown, checked against each page.",
        allow_abbrev=False,
    )
    parser.add_argument("--help-all", action="help", help="show every flag and exit")
    group = parser.add_argument_group("reading")
    add = group.add_argument
    add("paths", nargs="+", metavar="PATH", help="PDFs, pictures and folders.")
    add("--to", metavar="FOLDER", help="Write a file for each input. (default: stdout)")
    add("--format", action="append", choices=FORMATS.options, help="May be repeated. (default: md)")
    add("--figures", action="store_true", help="Save each picture beside the file, and link it.")
    signed = "Let --format pdf add text to a signed file."
    add("--invalidate-digital-signatures", action="store_true", help=signed)
    add("--keep-headers", action="store_true", help="Keep running headers and page numbers.")
    add("--page-marks", action="store_true", help="Mark where each page begins.")
    add("--overwrite", action="store_true", help="Replace files that would otherwise be kept.")
    add("--report", metavar="FILE.html", help="Show each page beside its text and its doubts.")
    effort = (
        "auto asks the model where words can't settle, fast never, full always. (default: auto)"
    )
    add("--effort", choices=EFFORT.options, default="auto", help=effort)
    add(
        "--text-layer", choices=TEXT_LAYER.options, help="What a PDF's own words do. (default: use)"
    )
    check = "Hold the reading against the page. (default: True)"
    add("--check-page", action=argparse.BooleanOptionalAction, default=True, help=check)
    add("--verbose", action="store_true", help="Print speed and peak memory on stderr.")
    add("--workers", type=int, metavar="N", help="Processes that share the pages. (default: cores)")
    _add_run(group, "the model's own size")
    add = _add_model(parser, DEFAULT_READER, preset="ocr").add_argument
    add("--second-model", metavar="NAME", help="Reads again, from crops, what is doubted.")
    add("--dialect", choices=NAMES.options, help="The model's markup. (default: recognised)")
    _add_prompt(
        prompt := parser.add_argument_group(PROMPT), "In place of the dialect's own prompt."
    )
    own = {"max_tokens": "the dialect's", "image_position": "the dialect's"}
    _add_settings(parser, prompt, reading_settings(Settings()), own)
    _hide(parser, lambda name: name in ("trace", "skip_special_tokens"))  # These are refused.
    _hide(parser, lambda name: not shows_all and name not in _FOR_A_READER)
    return parser


def extract_parser() -> Parser:
    parser = Parser(
        prog="mlx-rep extract",
        usage='%(prog)s PATH ... (--fields "seller, total:number" | --json-schema FILE) [options]',
        description="Take fields from PDFs and pictures. Each value is quoted from its page.",
        allow_abbrev=False,
    )
    add = parser.add_argument_group("extracting").add_argument
    add("paths", nargs="+", metavar="PATH", help="PDFs, pictures and folders.")
    types = "Names, each with an optional :number, :integer, :date or :boolean."
    add("--fields", metavar="LIST", help=types)
    add("--json-schema", metavar="FILE", help="A JSON schema, or a file that has one.")
    add("--to", metavar="FILE", help="A .xlsx, .csv, .jsonl or .json file. (default: stdout)")
    add("--output", metavar="FILE.jsonl", help="The results file; a rerun resumes it.")
    add("--report", metavar="FILE.html", help="Show each value's box on its page.")
    add("--overwrite", action="store_true", help="Replace files that would otherwise be kept.")
    add("--pages", metavar="1-3,7", help="The pages of each file to read. (default: all)")
    add("--password", metavar="TEXT", help="For locked PDFs. A terminal is asked otherwise.")
    effort = "How the pages are read, as in `read`. (default: fast)"
    add("--effort", choices=EFFORT.options, default="fast", help=effort)
    add("--reader", metavar="NAME", help=f"The model for that. (default: {DEFAULT_READER})")
    add("--batch-size", type=int, metavar="N", help="Documents that share a pass. (default: 8)")
    group = parser.add_argument_group("model")
    _add_model_name(group, DEFAULT_MODEL)
    _add_loading(group)
    parser.set_defaults(cache_size=0, preset=None)
    return parser


def mcp_parser() -> Parser:
    parser = Parser(
        prog="mlx-rep mcp",
        description="Let an agent read and extract, as an MCP server on stdin and stdout.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("folders", nargs="+", metavar="FOLDER", help="It opens only files under these.")
    _add_model_name(parser, DEFAULT_MODEL)
    _add_reader(parser)
    _add_loading(parser)
    parser.set_defaults(cache_size=DEFAULT_CACHE_SIZE, preset=None)
    return parser


def _add_model_name(group: Any, default: str) -> None:
    text = f"A hub name or a folder. (default: {default})"
    group.add_argument("--model", default=default, metavar="NAME", help=text)


def _add_reader(group: Any) -> None:
    text = "Reads what a document's own words can't settle. (default: %(default)s)"
    group.add_argument("--reader", default=DEFAULT_READER, metavar="NAME", help=text)


def _hide(parser: Parser, is_hidden: Callable[[str], bool]) -> None:
    """Leave some flags out of the help. They still work."""
    for action in vars(parser)["_actions"]:
        if is_hidden(action.dest):
            action.help = argparse.SUPPRESS


def serve_parser() -> Parser:
    parser = Parser(
        prog="mlx-rep serve",
        usage="%(prog)s [--model NAME] [--port N] [options]",
        description="Serve a model to OpenAI clients. A setting is the default for each request.",
        allow_abbrev=False,
    )
    add = parser.add_argument_group("serving").add_argument
    add("--host", default="127.0.0.1", help="The address to listen on. (default: %(default)s)")
    add(
        "--port",
        type=int,
        default=8080,
        metavar="N",
        help="0 takes a free one. (default: %(default)s)",
    )
    add("--api-key", metavar="KEY", help="Clients must send it. MLX_REP_API_KEY sets it too.")
    add("--allow-host", action="append", metavar="NAME", help="Another name for this machine.")
    add("--allow-origin", action="append", metavar="URL", help="A web page that may call it.")
    queue = "Requests that may wait. (default: %(default)s)"
    add("--max-queue", type=int, default=_LONGEST_QUEUE, metavar="N", help=queue)
    _add_reader(_add_model(parser, DEFAULT_MODEL))
    _add_settings(parser, parser.add_argument_group(PROMPT), Settings(None, **_FOR_A_SERVER))
    return parser


def check_parser() -> Parser:
    parser = Parser(
        prog="mlx-rep check",
        description="Compare our decoding with mlx-vlm's, and our shortcuts with plain decoding, "
        "on this machine. The status is 1 if any tokens differ.",
        allow_abbrev=False,
    )
    parser.add_argument("model", metavar="MODEL", help="A hub name or a folder.")
    length = "The length of each answer. (default: %(default)s)"
    parser.add_argument("--max-tokens", type=int, default=64, metavar="N", help=length)
    _add_loading(parser)
    parser.set_defaults(cache_size=0, preset=None)
    return parser


def _add_model(parser: Parser, default: str, preset: str | None = None) -> Any:
    group = parser.add_argument_group("model")
    add = group.add_argument
    _add_model_name(group, default)
    _add_loading(group)
    add(
        "--cache-size",
        type=int,
        default=DEFAULT_CACHE_SIZE,
        metavar="BYTES",
        help="For the pictures and prompts that were read last; 0 is off. (default: %(default)s)",
    )
    text = "Settings for a kind of work; flags override it."
    add("--preset", choices=PRESETS, help=f"{text} (default: {preset})" if preset else text)
    return group


def _add_loading(group: Any) -> None:
    add = group.add_argument
    add("--adapter-path", metavar="FOLDER", help="LoRA weights to apply.")
    add("--revision", metavar="NAME", help="A branch, tag or commit on the hub.")
    add("--trust-remote-code", action="store_true", help="Let the model's own Python code run.")
    add(
        "--dtype",
        choices=DTYPES.options,
        default="auto",
        help="auto is float32 on a Linux CPU, and elsewhere the checkpoint's. (default: auto)",
    )


def _add_prompt(group: Any, help: str) -> None:
    add = group.add_argument
    add("--prompt", nargs="+", metavar="TEXT", help=help)
    add("--prompt-file", metavar="FILE", help="The prompt, in UTF-8 or UTF-16; - reads stdin.")


def _add_run(group: Any, dpi: str) -> None:
    add = group.add_argument
    add("--output", metavar="FILE.jsonl", help="The results file; a rerun resumes it.")
    redo = "Read again its doubtful pages, or the files with these names or patterns."
    add("--redo", action="extend", nargs="+", metavar="doubtful|NAME", help=redo)
    add("--password", metavar="TEXT", help="For locked PDFs. A terminal is asked otherwise.")
    add("--pages", metavar="1-3,7", help="The pages of each file to read. (default: all)")
    add("--dpi", type=int, metavar="N", help=f"The resolution of PDF pages. (default: {dpi})")


def _add_settings(
    parser: Parser,
    prompt: Any,
    defaults: Settings | None = None,
    in_words: dict[str, str] | None = None,
) -> None:
    """`in_words` has the defaults that no value stands for."""
    groups = {PROMPT: prompt}
    for name, field in FIELDS.items():
        if (title := field.metadata["group"]) not in groups:
            groups[title] = parser.add_argument_group(title)
        default = (in_words or {}).get(name) or shown(getattr(defaults or Settings(), name))
        text = f"{field.metadata['help']} (default: {default})"
        form = _form(field.metadata["kind"])
        groups[title].add_argument(flag(name), default=argparse.SUPPRESS, help=text, **form)


def parse(argv: list[str], command: str = "") -> tuple[argparse.Namespace, Settings]:
    """The flags, checked against each other. `prompt` is the text, or None if there is none yet."""
    is_read = command == "read"
    parsers: dict[str, Callable[[], Parser]] = {
        "read": partial(read_parser, "--help-all" in argv),
        "serve": serve_parser,
        "check": check_parser,
        "extract": extract_parser,
        "mcp": mcp_parser,
        "": partial(build_parser, "--help-all" in argv),
    }
    args = parsers[command]().parse(argv)
    absent = {"image", "predicted", "chat", "each", "dpi", "report", "prompt", "prompt_file"}
    vars(args).update(dict.fromkeys(absent - vars(args).keys()))
    if is_read:
        _check_formats(args)
    if command == "extract" and (args.fields is None) == (args.json_schema is None):
        raise ValueError("extract needs one of --fields and --json-schema")
    if command == "check":
        kinds.Integer(2).check("--max-tokens", args.max_tokens)
    if command == "serve":
        kinds.Integer(0).check("--max-queue", args.max_queue)
        if "image_position" in args:
            raise ValueError("--image-position can't be honoured: a request places its pictures")
    used = {name for name, value in vars(args).items() if value is not None and value is not False}
    for name, needed in _NEEDS if is_read or command == "extract" else (*_NEEDS, *_NEED_EACH):
        if name in used and needed not in used:
            raise ValueError(f"{flag(name)} needs {flag(needed)}")
    if "fps" in used and not used & {"video", "each"}:
        raise ValueError("--fps needs --video or --each")
    kinds.Integer(0).check("--cache-size", args.cache_size)
    if args.dpi is not None:
        kinds.Integer(1).check("--dpi", args.dpi)
    for name, others in _EXCLUDES.items():
        if name in used and (clash := used.intersection(others)):
            raise ValueError(f"{flag(name)} can't be combined with {flag(min(clash))}")
    if "trace" in used and (is_read or not used & {"json", "report"}):
        raise ValueError("--trace needs a single answer, and --json or --report to show it")
    if [*(args.image or ()), args.prompt_file, args.predicted].count("-") + bool(args.chat) > 1:
        raise ValueError(
            "only one of --image -, --prompt-file -, --predicted - and --chat can read stdin"
        )

    fields = {name: value for name, value in vars(args).items() if name in FIELDS}
    if (schema := fields.get("json_schema")) and not schema.lstrip().startswith("{"):
        fields["json_schema"] = read_text(schema, "schema")
    if command == "serve":
        fields = _FOR_A_SERVER | fields
    traced = {"trace": True} if args.report and not command else {}
    settings = Settings(args.preset, **traced | fields)
    if args.predicted is not None:
        args.predicted = read_text(args.predicted, "predicted text")
    if args.prompt_file is not None:
        args.prompt = read_text(args.prompt_file, "prompt file").rstrip("\n")
        if not args.prompt.strip():
            raise ValueError(f"the prompt file {args.prompt_file} is empty")
    elif args.prompt:
        args.prompt = " ".join(args.prompt)
    elif not args.chat and not is_read:
        args.prompt = DEFAULT_PROMPT
    return args, settings


def _check_formats(args: argparse.Namespace) -> None:
    formats = set(args.format or ["md"])
    if len(formats) > 1 and not args.to:
        raise ValueError("several formats need --to")
    if formats & {"pdf", "xlsx"} and not args.to:
        raise ValueError(f"--format {min(formats)} needs --to")
    if args.invalidate_digital_signatures and "pdf" not in formats:
        raise ValueError("--invalidate-digital-signatures needs --format pdf")
    if args.figures and formats <= {"txt", "pdf", "csv", "xlsx"}:
        raise ValueError(f"--figures can't matter with --format {min(formats)}")
    if (args.page_marks or args.keep_headers) and formats <= {"pdf", "csv", "xlsx"}:
        name = min(formats)
        raise ValueError(f"--page-marks and --keep-headers can't matter with --format {name}")
    if args.page_marks and formats == {"json"}:
        raise ValueError("--page-marks can't matter with --format json, whose items have pages")


def read_text(name: str, role: str) -> str:
    try:
        return decode(sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes())
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise ValueError(f"cannot read the {role} {name}: {cause}") from error
