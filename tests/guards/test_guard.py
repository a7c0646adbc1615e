import random
import textwrap

import pytest

from mlx_rep import Settings
from mlx_rep.guards.guard import Guard
from tests.guards import kinds


def push(guard, *tokens):
    """What each token releases, or its cut."""
    return [
        guard.push(t.encode() if isinstance(t, str) else t) or guard.stream.release()
        for t in tokens
    ]


def test_only_what_a_stop_string_might_remove_is_held_back():
    guard = Guard(Settings(stop=["END", "\n\n"], on_loop="off"))
    assert push(guard, "a E", "N", "T\n", "b") == ["a ", "", "ENT", "\nb"]


def test_only_a_forming_repeat_is_held_back():
    guard = Guard(Settings(on_loop="stop"))
    shown = push(guard, "one two", " three", " one", " two", " four", " five")
    assert shown == ["one", " two", " three", "", "", " one two four"]


def test_half_a_character_is_never_released():
    guard = Guard(Settings(on_loop="off"))
    assert push(guard, b"a\xe4", b"\xb8", b"\xad\xf0\x9f", b"\x98\x80") == ["a", "", "中", "😀"]


@pytest.mark.parametrize(
    ("phrase", "tokens", "kept"),
    [
        ("a cat", ["I see", " A C", "aT"], 1),
        ("straße", ["x", "STRAS", "SE"], 1),
        ("中", ["x", b"\xe4", b"\xb8\xad"], 1),
    ],
)
def test_a_banned_string_goes_back_to_the_token_where_it_begins(phrase, tokens, kept):
    assert push(Guard(Settings(ban_strings=phrase, on_loop="off")), *tokens)[-1].tokens == kept


def test_where_a_match_begins_in_released_text_the_completing_token_is_banned():
    guard = Guard(Settings(ban_strings=["ab", "cd"], on_loop="off"))
    held, released, first, second = push(guard, "a", "c", "d", "b")
    assert (held, released, first.tokens, second.tokens) == ("", "a", 1, 1)
    assert guard.transcript.text == "a"


@pytest.mark.parametrize("garbled", [[], ["Mind the foot\n"]])
def test_two_lines_in_irregular_turns_are_ended(garbled):
    rng, guard = random.Random(0), Guard(Settings("caption"))
    turns = ["Left foot first\n", "Mind the gap\n"]
    shown = ""
    for line in turns + rng.choices(turns, k=65) + garbled + rng.choices(turns, k=65):
        if guard.push(line.encode()):
            break
        shown += guard.stream.release()
    assert shown + guard.stream.release(everything=True) == guard.transcript.text == "".join(turns)


def test_rows_of_bare_numbers_may_recur_for_long():
    rng, guard = random.Random(0), Guard(Settings(loop_horizon=0))
    assert not any(guard.push(row) for row in rng.choices([b"0,1\n", b"1,1\n", b"0,0\n"], k=1500))


def test_without_proof_a_relapse_is_caught_sooner_and_ends_the_answer():
    guard, cuts = Guard(Settings(loop_horizon=0)), []
    for word in ("Field", "Entry"):
        lines = (f"{word} {n} has the same value as before\n".encode() for n in range(1, 99))
        cuts.append(next(filter(None, map(guard.push, lines))))
    assert [cut.finish_reason for cut in cuts] == [None, "loop"]
    assert len(cuts[0].discarded) > 1000 > 600 > len(cuts[1].discarded)


def play(text, **fields):
    """Three characters stand for a token."""
    guard = Guard(Settings(max_tokens=10**6, **fields))
    pieces = (text[at : at + 3].encode() for at in range(0, len(text), 3))
    return guard, next(filter(None, map(guard.push, pieces)), None)


@pytest.mark.slow
@pytest.mark.parametrize("piece", kinds.RUNAWAYS.values(), ids=kinds.RUNAWAYS)
def test_text_that_says_nothing_new_is_cut_after_its_opening(piece):
    guard, cut = play(kinds.written(piece, 20_000))
    assert cut.cause == "loop"
    assert guard.transcript.text.startswith(kinds.OPENING)
    assert len(guard.transcript.text) < 4000


@pytest.mark.slow
@pytest.mark.parametrize("piece", kinds.HONEST.values(), ids=kinds.HONEST)
def test_dull_text_that_stays_new_is_never_cut(piece):
    guard, cut = play(kinds.written(piece, 20_000))
    assert (cut, guard.doubts("stop")) == (None, [])


@pytest.mark.parametrize("piece", kinds.RUNAWAYS.values(), ids=kinds.RUNAWAYS)
def test_a_repeat_that_ends_within_the_horizon_is_kept_and_released(piece):
    text = kinds.written(piece, 5000) + "\nWitnessed by Quentin Zybrowski, "
    guard, cut = play(text)
    assert cut is None
    assert len(guard.stream.release()) > len(text) - 20


PASSAGE = (
    "The ferry leaves the north quay at dawn and calls at both islands before it turns for home, "
    "unless the wind stands above force six, when the master may wait in harbour or land his "
    "passengers wherever he thinks it safe to do so.\n"
)
REFRAIN = "".join(f"{line.strip().capitalize()}\n" for line in textwrap.wrap(PASSAGE, 36))


@pytest.mark.parametrize(
    ("text", "doubted"),
    [
        (PASSAGE + "Fares are paid on board.\n" + PASSAGE, [PASSAGE]),
        (PASSAGE * 3, [PASSAGE * 2]),
        (f"First verse\n{REFRAIN}Second one\n{REFRAIN}", []),
        ("| Room charge | standard double | 129.00 |\n" * 30, []),
    ],
)
def test_a_long_passage_said_again_is_kept_and_doubted(text, doubted):
    guard, cut = play(text)
    assert cut is None
    assert [text[d.start : d.end] + ".\n" for d in guard.doubts("stop")] == doubted
