import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlx_rep import Loop, find_loop
from mlx_rep.guards.loops import LoopWatch

rng = random.Random(0)


def words(count):
    return " ".join("".join(rng.choices("abcdefghij", k=rng.randint(2, 8))) for _ in range(count))


def lines(make, count):
    return "".join(make(n) for n in range(1, count + 1))


def jitter():
    return rng.randrange(500)


RUNAWAYS = {
    "one character": ("", "~" * 600),
    "digits": ("Total ", "0" * 600),
    "leader": ("Index", " ." * 300),
    "cells": ("<otsl>", "<ecel>" * 260),
    "hindi": ("", "यह एक मेज़ है। " * 110),
    "long cycle": ("", (words(900) + "\n") * 4),
    "tag coordinates": (
        "",
        lines(lambda _: f"<text><loc_{jitter()}><loc_{jitter()}>Total</text>\n", 45),
    ),
    "json boxes": (
        "",
        lines(
            lambda _: f'{{"bbox_2d": [{jitter()}, {jitter()}, 9, {jitter()}], "label": "cup"}},\n',
            35,
        ),
    ),
    "detection tags": (
        "",
        lines(lambda _: f"<|ref|>text<|/ref|><|det|>[[{jitter()}, {jitter()}]]<|/det|>\n", 40),
    ),
    "unnamed marching boxes": ("", lines(lambda n: f"cup [{7 * n}, 30, {7 * n + 40}, 80]\n", 75)),
    "counting": ("", lines(lambda n: f"{n}. ", 330)),
    "counting by tens": ("", lines(lambda n: f"{10 * n}, ", 280)),
    "counting beside a constant": ("", lines(lambda n: f"Step {n} of 12 is done. ", 70)),
}
HONEST = {
    "leaders": lines(lambda n: f"{words(2)} {'. ' * 90}{7 * n}\n", 12),
    "blanks and rules": lines(lambda _: f"{words(1)}: {'_' * 150}\n{'=' * 200}\n", 8),
    "ten identical rows": f"| {words(16)[:120]} |\n" * 10,
    "refrain": lines(lambda _: f"{words(9)}\n" + "Heave away, my lads\n" * 4, 12),
    "code": lines(lambda n: f"        if not self.{words(1)}:\n            return None\n", 60),
    "real numbers": lines(lambda n: f"| {1900 + n} | {jitter()}.{n % 7} | {jitter()} |\n", 150),
    "json numbers": lines(
        lambda _: f'{{"values": [{jitter()}, {jitter()}, {jitter()}, 4]}},\n', 90
    ),
    "xml numbers": lines(lambda n: f'<row id="{n}" total="{jitter()}"/>\n', 90),
    "calendar": lines(lambda n: f"<fcel>{n}" + "<nl>" * (n % 7 == 0), 31),
    "quoted twice": (words(400) + "\n") * 2,
}


@pytest.mark.parametrize(("lead", "repeat"), RUNAWAYS.values(), ids=RUNAWAYS)
def test_a_runaway_is_found_and_about_one_copy_lies_before_the_start(lead, repeat):
    lead = "First, some prose.\n" + lead
    loop = find_loop(lead + repeat)
    assert len(lead) < loop.start <= len(lead) + 4 * loop.period


@pytest.mark.parametrize("text", HONEST.values(), ids=HONEST)
def test_no_prefix_of_honest_repetition_is_a_loop(text):
    watch = LoopWatch()
    for character in text:
        watch.add(character)
        assert watch.look()[0] is None


@given(st.text("abc é中😀.\n07", min_size=1, max_size=60) | st.integers(20, 700).map(words))
def test_any_exact_cycle_is_found_by_its_deadline(unit):
    deadline = 500 if len(unit) <= 4 else max(1500, 4 * len(unit))
    text = "<" + (unit * 1500)[:deadline]
    loop = find_loop(text)
    assert loop is not None
    assert text[loop.start : -loop.period] == text[loop.start + loop.period :]


def test_the_second_copy_starts_on_a_line_even_if_the_line_before_ends_alike():
    line = "<text>Sign here</text>\n"
    lead = "<text>Name</text>\n"
    assert find_loop(lead + line * 60) == Loop(len(lead + line), len(line))


def test_a_loop_that_has_ended_is_not_one():
    assert find_loop("ha" * 500 + " The end.") is None
    assert find_loop("") is None
