import pytest
from playwright.sync_api import expect

from tests.gguf_samples import byte_level_keys, write_gguf
from tests.scripted import ScriptedBackend

TEMPLATE = {"tokenizer.chat_template": "<|end|>{{ messages[0].content }}!"}


@pytest.mark.slow
def test_two_models_cut_one_text_side_by_side(visit, scripted_app, tmp_path):
    merging = write_gguf(tmp_path / "merging.gguf", byte_level_keys(["< b", "<b >"], pre="bloom") | TEMPLATE)
    plain = write_gguf(tmp_path / "plain.gguf", byte_level_keys())
    page = visit(scripted_app(ScriptedBackend(str(merging))).url, tab="Tokenizer")
    tab = page.locator("#tokenizer-tab")
    left, right = tab.locator("#tokens-0"), tab.locator("#tokens-1")

    tab.get_by_label("Text").fill("<b> é")
    expect(left.locator("bdi")).to_have_text(["<b>", "·", r"\xc3", r"\xa9"])
    expect(left.locator("small").first).to_have_text("258")

    tab.get_by_label("Compare with").fill(str(plain))
    tab.get_by_label("Compare with").press("Enter")
    expect(right).to_contain_text("6 tokens")

    tab.get_by_label("Chat template").check()
    expect(left.locator(".special bdi")).to_have_text("<|end|>")
    expect(right).to_contain_text("no chat template")

    tab.get_by_label("Compare with").fill(str(tmp_path / "absent.gguf"))
    tab.get_by_label("Compare with").press("Enter")
    expect(right.get_by_role("alert")).to_contain_text("absent.gguf")
    expect(left).to_contain_text("6 tokens")
