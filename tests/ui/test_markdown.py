from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.output.readable import answer_blocks
from hub.ui.markdown import render_markdown


class Parsed(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(str(render_markdown(markdown)))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    "text",
    [
        "It costs $30 and $40.",
        "From $5-$10, or US$7 and US$9.",
        "Tags <like this> and <b>this</b> stay.",
        "def f(x):\n    if x:\n        return 1",
        "[1]: https://example.com/source",
    ],
)
def test_plain_text_stays_as_written(text):
    parsed = Parsed(text)
    assert parsed.text.strip() == text
    assert parsed.tags == {"p"}


@pytest.mark.parametrize("language", ["python", "no-such-language", ""])
def test_fenced_code_keeps_its_white_space_and_dollars(language):
    code = "if a < b:\n\tprint('$x$')\n\n    done()\n"
    assert code in Parsed(f"```{language}\n{code}```").text


@pytest.mark.parametrize(
    ("text", "display"),
    [
        (r"so $\frac{a}{b}$ holds", "inline"),
        (r"so \( \frac{a}{b} \) holds", "inline"),
        (r"so $$\frac{a}{b}$$ holds", "block"),
        ("$$\n\\frac{a}{b}\n- 1\n$$", "block"),
        ("\\[\nx\n=\n\\frac{a}{b}\n\\]", "block"),
    ],
)
def test_latex_becomes_mathml(text, display):
    parsed = Parsed(text)
    assert "mfrac" in parsed.tags
    assert ("display", display) in parsed.attributes


@pytest.mark.parametrize("latex", [r"\left(x^", r"\def\a{\a\a}\a"])
def test_a_formula_that_cannot_be_drawn_shows_its_source(latex):
    assert Parsed(f"${latex}$").text.strip() == latex


PIECES = [
    *["$", "$$", "\\(", "\\)", "\\text{", "}", "{x}", "```", "\n", " ", '"', "[a](", "![a](", ")", "<", ">", "&lt;"],
    *["<script>", "<img src=x onerror=y>", "javascript:alert(1)", "https://example.com/a.png"],
    *["$\\href{javascript:x}{y}$", "$\\style{background:url(x)}{y}$", "$\\text{<img src=x>}$"],
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_nothing_runs_or_loads(text):
    parsed = Parsed(text)
    assert not parsed.tags & {"script", "img"}
    for name, value in parsed.attributes:
        assert name not in ("src", "style", "onerror")
        assert not (name == "href" and value.startswith("javascript:"))


def test_locations_and_doctags_are_not_shown_as_text():
    assert answer_blocks("GATE 47" + "<|LOC_7|>" * 8) == ["GATE 47"]
    heading, table = answer_blocks("<doctag><title><loc_1>Sales</title><otsl><loc_2><ched>Area<nl></otsl></doctag>")
    assert (heading, table.grid[0][0].text) == ("# Sales", "Area")
    assert answer_blocks("A cell is <fcel>1<nl>.") == ["A cell is <fcel>1<nl>."]


@pytest.mark.parametrize(
    "text",
    ["It costs $20 (about 27 CA$).", "$5/month, or US$ 50", "PATH=$HOME/bin:$PATH", "cp ${A}/${B} $dir/$file $AB$CD"],
)
def test_prices_and_variables_keep_their_dollar_signs(text):
    assert text in render_markdown(text)


@pytest.mark.parametrize("formula", ["$2x$", "$2 + 3$", "$n$th", "$3 \\cdot abc$", "$x^-$", "$A$"])
def test_short_formulas_are_still_formulas(formula):
    assert "<math" in render_markdown(formula)


@pytest.mark.parametrize("depth", [10, 30, 500])
@pytest.mark.parametrize("mark", ["- ", "> "])
def test_deep_nesting_hides_nothing(depth, mark):
    shown = render_markdown(f"{mark * depth}innermost <b>\n\nThe end.")
    assert "innermost &lt;b&gt;" in shown
    assert "The end." in shown
