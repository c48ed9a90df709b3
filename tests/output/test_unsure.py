from hypothesis import given
from hypothesis import strategies as st

from hub.core.events import Token
from hub.output.unsure import marked, marked_words, unmarked


def test_a_whole_word_is_marked_even_if_a_token_holds_half_a_character():
    pieces = [(b" Gr", 0.0), (b"\xc3", -2.0), (b"\xbcn <fcel>", 0.0), (b"<nl>", -2.0), (b"12.", 0.0), (b"5 t", 0.0)]
    assert marked_words(marked("Grün <fcel><nl>12.5 t", [Token(0, *piece) for piece in pieces])) == ["Grün"]


@given(st.lists(st.tuples(st.text("ab1.<>$` \né", max_size=4), st.sampled_from([0.0, -2.0]))))
def test_marking_changes_nothing_else(pieces):
    answer = "".join(text for text, _ in pieces)
    assert unmarked(marked(answer, [Token(0, text.encode(), logprob) for text, logprob in pieces])) == answer
