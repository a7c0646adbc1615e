import random

import pytest

from mlx_rep import Settings
from mlx_rep.guards.guard import Guard


def push(guard, *tokens):
    """What each token releases, or its cut."""
    return [guard.push(t.encode() if isinstance(t, str) else t) or guard.release() for t in tokens]


def test_only_what_a_stop_string_might_remove_is_held_back():
    guard = Guard(Settings(stop=["END", "\n\n"], on_loop="off"))
    assert push(guard, "a E", "N", "T\n", "b") == ["a ", "", "ENT", "\nb"]


def test_only_a_forming_repeat_is_held_back():
    guard = Guard(Settings(on_loop="stop"))
    assert push(guard, "abc", "d", "ab", "c", "x") == ["abc", "d", "", "", "abcx"]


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
    rng, guard = random.Random(0), Guard(Settings(on_loop="stop"))
    turns = ["Left foot first\n", "Mind the gap\n"]
    shown = ""
    for line in turns + rng.choices(turns, k=65) + garbled + rng.choices(turns, k=65):
        if guard.push(line.encode()):
            break
        shown += guard.release()
    assert shown + guard.release(everything=True) == guard.transcript.text == "".join(turns)


def test_rows_of_bare_numbers_may_recur_for_long():
    rng, guard = random.Random(0), Guard(Settings())
    assert not any(guard.push(row) for row in rng.choices([b"0,1\n", b"1,1\n", b"0,0\n"], k=1500))


def test_a_relapse_is_caught_sooner_and_the_third_loop_of_words_ends_the_answer():
    guard, cuts = Guard(Settings()), []
    for word in ("Field", "Entry", "Point"):
        lines = (f"{word} {n} has the same value as before\n".encode() for n in range(1, 99))
        cuts.append(next(filter(None, map(guard.push, lines))))
    assert [cut.finish_reason for cut in cuts] == [None, None, "loop"]
    assert len(cuts[0].discarded) > 1000 > 600 > len(cuts[1].discarded)
