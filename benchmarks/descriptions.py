"""How much free descriptions repeat themselves, by when the penalty starts.

`python -m benchmarks.descriptions PICTURE ...` saves each answer, so a stopped run goes on.
"""

import argparse
import json
import re
from pathlib import Path
from statistics import fmean

from benchmarks.stored import STORE, with_stored_embeddings
from benchmarks.timing import header, row
from mlx_rep.settings import DEFAULT_MODEL, DEFAULT_PROMPT

WAYS = {"On evidence": {}, "Never": {"repetition_penalty": 1.0}}


def repeated_share(text: str) -> float:
    """The share of a text's runs of four words that it has had before."""
    words = re.findall(r"\w+", text.lower())
    runs = list(zip(words, words[1:], words[2:], words[3:]))
    return 1 - len(set(runs)) / len(runs) if runs else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="+")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--prompt", default=DEFAULT_PROMPT)
    args = parser.parse_args()
    vlm = with_stored_embeddings(args.model)
    STORE.mkdir(parents=True, exist_ok=True)
    header("Descriptions", ["The penalty starts", "Repeated", "Worst", "Words", "Rewound", "Cut"])
    for way, fields in WAYS.items():
        name = re.sub(r"\W+", "-", json.dumps([Path(args.model).name, args.prompt, way]))
        options = {"max_image_size": 512, "output": STORE / f"descriptions{name}.jsonl", **fields}
        results = list(vlm.generate_each(args.prompt, args.pictures, **options))
        shares = [repeated_share(result.text) for result in results]
        row(
            way,
            f"{fmean(shares):.3f}",
            f"{max(shares):.3f}",
            f"{fmean(len(result.text.split()) for result in results):.0f}",
            str(sum(bool(result.rewinds) for result in results)),
            str(sum(result.finish_reason != "stop" for result in results)),
        )


if __name__ == "__main__":
    main()
