"""A demo file that uses nearly every key, with the files that it names."""

import shutil
from pathlib import Path

from PIL import Image, ImageDraw

SAMPLES = Path(__file__).parents[1] / "samples"
FULL = '''
title = "Acme-VL, the café's reader"
description = """
**Acme-VL** reads receipts. It was trained on a great many of them, in [twelve languages](https://acme.test).

Try one!"""
logo = "logo.png"
emoji = "🧾"
color = "#e11d48"
models = ["acme/8b"]
tabs = ["chat", "ocr"]
system_prompt = "Answer in one line."
locked = ["temperature", "system_prompt"]
feedback_dataset = "acme/votes"
sign_in = true

[links]
paper = "https://acme.test/paper"
model_card = "https://huggingface.co/acme/8b"

[settings]
temperature = 0.2
detail = "low"

[[examples]]
prompt = "Total?"
files = ["clean.png", "logo.png"]

[[examples]]
prompt = "Say hello."
answer = "Hello.\\nWelcome!"
'''


def write_demo(folder, text):
    logo = Image.new("RGBA", (96, 96))
    ImageDraw.Draw(logo).regular_polygon((48, 48, 46), 6, fill="#e11d48")
    logo.save(folder / "logo.png")
    shutil.copy(SAMPLES / "clean.png", folder)
    (folder / "demo.toml").write_text(text, encoding="utf-8")
    return folder / "demo.toml"
