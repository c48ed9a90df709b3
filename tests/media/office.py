"""Office files, as their own libraries write them."""

import zipfile
from io import BytesIO

import docx
import openpyxl
import pptx
from odf import opendocument, table, text

ROWS = (("Crop", "Tonnes"), ("Barley", 120), ("Müsli", 7.5))


def _saved(document) -> bytes:
    document.save(out := BytesIO())
    return out.getvalue()


def word(picture=None) -> bytes:
    document = docx.Document()
    document.add_heading("Harvest", 1)
    document.add_paragraph("Dry weeks", style="List Bullet")
    for row, values in zip(document.add_table(3, 2).rows, ROWS, strict=True):
        for cell, value in zip(row.cells, values, strict=True):
            cell.text = str(value)
    if picture:
        document.add_picture(str(picture))
    return _saved(document)


def excel(**sheets) -> bytes:
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return _saved(book)


def powerpoint() -> bytes:
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = "Harvest", "Dry weeks"
    slide.notes_slide.notes_text_frame.text = "Mention the barley"
    return _saved(deck)


def writer() -> bytes:
    document = opendocument.OpenDocumentText()
    document.text.addElement(text.H(outlinelevel=1, text="Harvest"))
    document.text.addElement(text.P(text="Dry weeks"))
    return _saved(document)


def calc() -> bytes:
    document = opendocument.OpenDocumentSpreadsheet()
    document.spreadsheet.addElement(sheet := table.Table(name="Harvest"))
    for values in ROWS:
        sheet.addElement(row := table.TableRow())
        for value in values:
            row.addElement(cell := table.TableCell(valuetype="string"))
            cell.addElement(text.P(text=str(value)))
    return _saved(document)


def epub(body="<h1>Harvest</h1><p>Dry weeks</p>") -> bytes:
    members = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container><rootfiles><rootfile full-path="book.opf"/></rootfiles></container>',
        "book.opf": '<package><manifest><item id="one" href="one.xhtml" media-type="application/xhtml+xml"/>'
        '</manifest><spine><itemref idref="one"/></spine></package>',
        "one.xhtml": f'<html xmlns="http://www.w3.org/1999/xhtml"><body>{body}</body></html>',
    }
    with zipfile.ZipFile(out := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()
