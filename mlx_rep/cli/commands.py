"""The flags of the commands that load no model, and the parser that every command shares."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import NoReturn

from mlx_rep.cli.reports import check_report
from mlx_rep.inputs.documents import SUFFIXES
from mlx_rep.inputs.videos import VIDEO_SUFFIXES

# The flags of `mlx_vlm.generate` that aren't ours. A contract test keeps the list whole.
_MLX_VLM_ONLY = """
    output-modality ref-audio task size steps workflow num-frames last-image reference guidance
    prompt-expansion-model audio video-num-frames video-min-frames video-max-frames
    max-denoising-steps block-length num-to-transfer max-transfer-per-step editing-threshold
    max-post-steps stability-steps diffusion-full-canvas diffusion-min-canvas-length
    diffusion-max-canvas-length diffusion-sampler threshold min-threshold kv-key-bits kv-value-bits
    kv-key-scheme kv-value-scheme kv-quant-scheme kv-group-size quantized-kv-start force-download
    quantize-activations expert-cache-gb gen-kwargs draft-model draft-kind draft-block-size
    thinking-mode reasoning-effort thinking-start-token thinking-end-token
    no-verbose
""".split()
OVERWRITE_A_REPORT = "Let --report replace a file that mlx-rep didn't write."


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see --help)")

    def parse(self, argv: list[str]) -> argparse.Namespace:
        # What follows `--redo doubtful` is a path to read, and no further name to redo.
        argv = list(argv)
        for at in reversed(range(len(argv))):
            if argv[at : at + 2] == ["--redo", "doubtful"]:
                argv[at : at + 2] = ["--redo=doubtful"]
        args, strays = self.parse_known_intermixed_args(argv)
        for stray in strays:
            if (name := stray.partition("=")[0]).removeprefix("--") in _MLX_VLM_ONLY:
                raise ValueError(f"{name} is a flag of mlx-vlm's that is unsupported here")
        if strays and (Path(strays[0]).suffix.lower() in SUFFIXES or Path(strays[0]).is_dir()):
            raise ValueError(
                f"to turn it into Markdown, write `mlx-rep read {strays[0]}`; "
                "to ask about a picture, use --image, and about each page of many, --each"
            )
        if strays:
            self.error(f"unrecognized arguments: {' '.join(strays)}")
        if report := getattr(args, "report", None):
            check_report(report, args.overwrite)
        elif getattr(args, "overwrite", False) and "report" in args and not vars(args).get("to"):
            raise ValueError(f"--overwrite needs {'--to or ' if 'to' in args else ''}--report")
        return args


def review_parser() -> Parser:
    description = "List the pages with an error or a doubt, worst first."
    parser = Parser(prog="mlx-rep review", description=description, allow_abbrev=False)
    parser.add_argument("results", metavar="RESULTS.jsonl", help="A results file.")
    parser.add_argument("--report", metavar="FILE.html", help="Show each beside its picture.")
    parser.add_argument("--overwrite", action="store_true", help=OVERWRITE_A_REPORT)
    parser.add_argument("--password", metavar="TEXT", help="For the pictures of locked PDFs.")
    return parser


def accept_parser() -> Parser:
    description = "Take results out of the review as they are."
    parser = Parser(prog="mlx-rep accept", description=description, allow_abbrev=False)
    add = parser.add_argument
    add("results", metavar="RESULTS.jsonl", help="A results file.")
    add("names", nargs="+", metavar="NAME", help="Files, by name or pattern.")
    add("--pages", metavar="1-3,7", help="Only these pages of them. (default: all)")
    return parser


def correct_parser() -> Parser:
    description = "Put your own text in place of a result's, which stays in the file."
    parser = Parser(prog="mlx-rep correct", description=description, allow_abbrev=False)
    add = parser.add_argument
    add("results", metavar="RESULTS.jsonl", help="A results file.")
    add("name", metavar="NAME", help="A file, by name.")
    add("--pages", metavar="N", help="The page, if it has several.")
    add("--text", metavar="TEXT", help="The whole answer; for a reading, in Markdown.")
    add("--text-file", metavar="FILE", help="The same from a file; - reads stdin.")
    add("--set", action="append", metavar="FIELD=VALUE", help="One field of a JSON answer.")
    return parser


def check_correct(args: argparse.Namespace) -> None:
    if [args.text, args.text_file, args.set].count(None) != 2:
        raise ValueError("correct needs one of --text, --text-file and --set")
    if stray := next((pair for pair in args.set or () if "=" not in pair), None):
        raise ValueError(f"--set must look like FIELD=VALUE, not {stray}")


def export_parser() -> Parser:
    description = "Write results as a table, or as a file beside each picture."
    parser = Parser(prog="mlx-rep export", description=description, allow_abbrev=False)
    add = parser.add_argument
    add("results", metavar="RESULTS.jsonl", help="A results file.")
    add("--to", metavar="FILE.csv", help="A table with a row for each page: .csv or .json.")
    add(
        "--sidecar",
        metavar="txt",
        help="A file beside each picture: xmp, json, or any text file's suffix.",
    )
    add("--overwrite", action="store_true", help="Replace what would otherwise be kept.")
    return parser


def check_export(args: argparse.Namespace) -> None:
    if not args.to and not args.sidecar:
        raise ValueError("export needs --to FILE.csv or --sidecar txt")
    if args.to and Path(args.to).suffix.lower() not in (".csv", ".json"):
        raise ValueError(f"--to must name a .csv or .json file, not {args.to}")
    extension = (args.sidecar or "txt").lstrip(".")
    if not extension.isalnum() or f".{extension.lower()}" in SUFFIXES | VIDEO_SUFFIXES:
        raise ValueError(f"--sidecar must be the extension of a text file, not {args.sidecar}")
