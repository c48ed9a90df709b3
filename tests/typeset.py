"""Pages whose every word and cell is known, typeset by Chromium. The text is made up, from a seed."""

import random
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np
from latex2mathml.converter import convert
from PIL import Image, ImageFilter

from hub.media import list_pages

_WHO = ("The northern district", "Each cooperative", "The survey team", "A regional office", "The harbour board")
_DID = ("reported", "measured", "stored", "shipped", "inspected", "insured", "forecast", "sold")
_WHAT = ("tonnes of barley", "crates of apples", "bales of wool", "litres of cider", "sacks of flour", "casks of oil")
_WHEN = ("before the autumn rains", "in the second quarter", "despite a late frost", "under the new contract")
_CROPS = ("Barley", "Wheat", "Oats", "Maize", "Rye", "Lentils", "Millet", "Flax", "Peas", "Beans", "Rice", "Hops")
_FORMULAS = (r"y = \frac{a + b}{2}", r"E = m c^{2}", r"s = \sum_{i=1}^{n} x_{i}", r"r = \sqrt{x^{2} + y^{2}}")
_STYLE = """@page { size: A4; margin: 0 } body { margin: 0 }
main { box-sizing: border-box; padding: 22mm; height: 296mm; overflow: hidden; break-after: page }
h1, h2 { font-family: "Liberation Sans", sans-serif } h1 { column-span: all; font-size: 20pt } h2 { font-size: 13pt }
table { border-collapse: collapse; margin: 4mm 0; break-inside: avoid }
td, th { border: 1px solid; padding: 1.2mm 4mm; text-align: left }
math { margin: 5mm 0 } pre { font-size: 10pt }"""

Rows = list[list[str]]


@dataclass(frozen=True)
class Sheet:
    """`blocks` pair an HTML tag, or `math`, with its text, its items or its rows."""

    name: str
    blocks: list
    columns: int = 1
    font: str = '11pt "Liberation Serif", serif'
    photographed: bool = False

    @property
    def tables(self) -> list[Rows]:
        return [content for tag, content in self.blocks if tag == "table"]

    @property
    def words(self) -> str:
        """All but the tables and formulas, in reading order."""
        prose = (content for tag, content in self.blocks if tag not in ("table", "math"))
        return " ".join(" ".join(text if isinstance(text, str) else " ".join(text) for text in prose).split())

    @property
    def html(self) -> str:
        body = "".join(_html(tag, content) for tag, content in self.blocks)
        return f"<main style='font: {self.font}'><div style='columns: {self.columns}; gap: 9mm'>{body}</div></main>"


def _html(tag, content) -> str:
    if tag == "math":
        return convert(content, display="block")
    if tag == "table":
        rows = ("".join(_html("td" if i else "th", cell) for cell in row) for i, row in enumerate(content))
        return f"<table>{''.join(f'<tr>{row}' for row in rows)}</table>"
    inner = escape(content) if isinstance(content, str) else "".join(_html("li", item) for item in content)
    return f"<{tag}>{inner}</{tag}>"


def sentence(rng: random.Random) -> str:
    return f"{rng.choice(_WHO)} {rng.choice(_DID)} {rng.randint(12, 980)} {rng.choice(_WHAT)} {rng.choice(_WHEN)}."


def sheets() -> list[Sheet]:
    """A dozen. The first is a short report, and the second is dense."""
    rng = random.Random(0)

    def prose(sentences=4):
        return "p", " ".join(sentence(rng) for _ in range(sentences))

    def items(tag="ul"):
        return tag, [sentence(rng) for _ in range(3)]

    def table(height, width):
        head = ["Crop", "Tonnes", "Price", "Farms", "Stock", "Sold"][:width]
        figures = [[f"{rng.uniform(1, 99):.2f}" if i == 2 else str(rng.randint(3, 950)) for i in range(1, width)]
                   for _ in range(height)]  # fmt: skip
        return "table", [head, *([crop, *row] for crop, row in zip(rng.sample(_CROPS, height), figures, strict=True))]

    def report():
        return [("h1", "Harvest Report"), prose(2), ("h2", "Yields"), table(4, 3), ("h2", "Remarks"), items()]

    def essay(paragraphs):
        return [("h1", "Trade in the Valley"), *(prose() for _ in range(paragraphs))]

    def formulas():
        return [("h1", "Method"), *(block for latex in _FORMULAS for block in (prose(2), ("math", latex)))]

    sans, code = '10pt "Liberation Sans", sans-serif', "def total(rows):\n    return sum(row.price for row in rows)"
    return [
        Sheet("report", report()),
        Sheet("dense", essay(10)),
        Sheet("two columns", essay(8), columns=2),
        Sheet("two columns and a table", [*essay(3), table(5, 3), prose(), prose()], columns=2),
        Sheet("small print", essay(5), font='8pt "Liberation Serif", serif'),
        Sheet("a long table", [("h1", "Ledger"), table(12, 6)], font=sans),
        Sheet("two tables", [("h2", "Spring"), table(4, 4), prose(2), ("h2", "Autumn"), table(3, 5)], font=sans),
        Sheet("formulas", formulas()),
        Sheet("lists", [("h1", "Findings"), items("ol"), prose(), items()], font=sans),
        Sheet("code", [("h1", "The Script"), prose(), ("pre", code), prose(2)]),
        Sheet("a photo of a report", report(), photographed=True),
        Sheet("a photo of two columns", essay(4), columns=2, photographed=True),
    ]


def typeset(pages: list[Sheet]) -> bytes:
    """A PDF with a text layer."""
    with tempfile.TemporaryDirectory() as scratch:
        source, pdf = Path(scratch, "pages.html"), Path(scratch, "pages.pdf")
        source.write_text(f"<!doctype html><meta charset=utf-8><style>{_STYLE}</style>{''.join(p.html for p in pages)}")
        quiet = ["--headless", "--no-sandbox", "--disable-background-networking", "--no-pdf-header-footer"]
        chromium = shutil.which("chromium") or "chromium-browser"
        command = [chromium, *quiet, f"--user-data-dir={scratch}", f"--print-to-pdf={pdf}", source.as_uri()]
        subprocess.run(command, check=True, capture_output=True)
        return pdf.read_bytes()


def scans(pages: list[Sheet]) -> list[Image.Image]:
    rendered = zip(pages, list_pages(typeset(pages)), strict=True)
    return [_photographed(page.render()) if sheet.photographed else page.render() for sheet, page in rendered]


def _photographed(page: Image.Image) -> Image.Image:
    """Askew on a desk, a little soft, and in uneven light."""
    turned = page.rotate(3, Image.Resampling.BICUBIC, expand=True, fillcolor=(110, 85, 60))
    values = np.asarray(turned.filter(ImageFilter.GaussianBlur(0.7))) * np.linspace(0.95, 0.7, turned.width)[:, None]
    return Image.fromarray((values + np.random.default_rng(0).normal(0, 4, values.shape)).clip(0, 255).astype(np.uint8))
