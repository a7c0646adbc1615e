import mlx.core as mx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlx_rep import PenaltyWindow

slots = st.lists(st.tuples(st.integers(-200, 50), st.booleans()), max_size=12)


def test_window_slides_across_the_seam_between_prompt_and_generation():
    window = PenaltyWindow([1, 2, 3], [4, 5])
    assert (len(window), window.recent(3), window.recent(0)) == (5, [3, 4, 5], [])
    assert window.recent(10**9) == [1, 2, 3, 4, 5]


@given(slots, slots, st.integers(0, 30), st.booleans())
def test_recent_equals_a_plain_list(prompt, generated, n, skip):
    both = prompt + generated
    window = PenaltyWindow([t for t, _ in prompt], [t for t, _ in generated], [m for _, m in both])
    eligible = [t for t, masked in both if not (skip and masked)]
    assert window.recent(n, skip_masked=skip) == eligible[max(len(eligible) - n, 0) :]


def test_both_parts_are_required():
    with pytest.raises(TypeError):
        PenaltyWindow([1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [3], [True, False]), "3 tokens, not 2"),
        ((mx.zeros((2, 2), mx.int32), []), r"\(2, 2\)"),
        (([1.5], []), "integers"),
        (("text", []), "integers"),
    ],
)
def test_bad_history_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        PenaltyWindow(*arguments)
