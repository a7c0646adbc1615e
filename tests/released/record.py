"""Answers that no release may change. `answers.json` holds those of ebf4fb1."""

from dataclasses import asdict

from mlx_rep import RepetitionContext, Settings, TokenIterator
from tests import tiny
from tests.tiny import Recorder, picture

COUNTS = "rewinds", "prompt_tokens", "cached_tokens", "generation_tokens", "discarded_tokens"
SETTINGS = {
    "greedy": {},
    "ocr": {"preset": "ocr"},
    "seeded": {"temperature": 0.8, "seed": 1},
    "top-k": {"preset": "llama.cpp", "seed": 2},
    "top-p": {"temperature": 1.0, "top_p": 0.9, "seed": 3},
    "min-p": {"temperature": 0.7, "min_p": 0.05, "seed": 4},
    "creative": {"preset": "creative", "seed": 5},
    "penalties": {"presence_penalty": 0.5, "frequency_penalty": 0.2, "no_repeat_ngram_size": 2},
    "banned strings": {"temperature": 1.0, "seed": 6, "ban_strings": ["e", "in"]},
    "stop string": {"stop": "o"},
    "evicting cache": {"max_kv_size": 16},
}
# That release penalised from the first token by default, which now takes a setting.
PENALTY = {"repetition_penalty": 1.1}
AS_THEN = {name: PENALTY for name, fields in SETTINGS.items() if "preset" not in fields}


def summary(result):
    return [result.text, result.tokens, result.finish_reason, *(getattr(result, n) for n in COUNTS)]


def answers(vlm):
    asked = {
        name: summary(
            vlm.generate("Hi", picture(), max_tokens=24, **AS_THEN.get(name, {}), **fields)
        )
        for name, fields in SETTINGS.items()
    }
    asked["streamed"] = [c.text for c in vlm.stream("Hi", picture(), max_tokens=12, on_loop="off")]

    chat = vlm.chat(max_tokens=8, temperature=0.7, seed=0, **PENALTY)
    asked["chat"] = [summary(chat.send(turn)) for turn in (["One", picture(1)], "Two", "Three")]

    trace = vlm.generate("Hi", picture(), max_tokens=6, trace=True, ban_strings="a").trace
    asked["traced"] = [
        [[t.id, t.text, t.masked, t.changed_by, round(t.after, 3)] for t in trace.tokens],
        [asdict(part) for part in trace.discards + trace.prompt],
    ]

    both = {"plain": Settings(max_tokens=8), "hot": Settings(max_tokens=8, temperature=2, seed=0)}
    asked["compared"] = [summary(r) for r in vlm.compare("Hi", picture(), both).values()]
    asked["iterated"] = list(TokenIterator(vlm, "Hi", picture(), max_tokens=12))

    seen = Recorder()
    vlm.generate("Hi", max_tokens=8, ban_strings="e", logits_processors=[seen])
    asked["calls of a hook"] = [history[-2:] for history, _ in seen.calls]

    for name in tiny.FAMILIES[:12]:  # Those that were recorded.
        penalty = [RepetitionContext(1.5, 8)]
        asked[name] = list(tiny.family(name).iterator(max_tokens=30, logits_processors=penalty))
    return asked
