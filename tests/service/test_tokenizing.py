from contextlib import closing

import pytest

from hub.core.errors import Forbidden, InvalidRequest, ModelError, TooLarge
from hub.core.generators import drain
from hub.service import OWNER, Caller
from hub.service.tokenizing import MAX_CHARACTERS
from tests.gguf_samples import byte_level_keys, write_gguf
from tests.scripted import ScriptedBackend, scripted_service

VISITOR = Caller("visitor")


@pytest.fixture
def file(tmp_path):
    return write_gguf(tmp_path / "named.gguf", byte_level_keys())


@pytest.fixture
def tokenize(file, tmp_path):
    with closing(scripted_service(ScriptedBackend(str(file)), data_dir=tmp_path, proxied=True)) as service:

        def spelled(caller, name, text, **options):
            result = drain(service.tokenize(caller, str(name), text, **options))
            return b"|".join(piece.spelling for piece in result.pieces).decode()

        yield spelled


def test_a_visitor_gets_the_named_models_and_no_path(tokenize, file, tmp_path):
    other = write_gguf(tmp_path / "other.gguf", byte_level_keys())
    assert tokenize(VISITOR, "named.gguf", "a<|end|>") == tokenize(OWNER, other, "a<|end|>") == "a|<|end|>"
    with pytest.raises(Forbidden):
        tokenize(VISITOR, other, "a")
    file.unlink()
    with pytest.raises(ModelError) as refusal:
        tokenize(VISITOR, "named.gguf", "a")
    assert str(tmp_path) not in str(refusal.value)


@pytest.mark.parametrize(
    "content", ["{{ messages[0].content + '' }}", "{% for part in messages[0].content %}{{ part.text }}{% endfor %}"]
)
def test_the_template_gets_content_in_the_form_that_it_takes(tokenize, file, content):
    write_gguf(file, byte_level_keys() | {"tokenizer.chat_template": "{{ bos_token }}" + content})
    assert tokenize(OWNER, file, "a", templated=True) == "<|end|>|a"


def test_a_failing_template_and_a_long_text_are_refused(tokenize, file):
    write_gguf(file, byte_level_keys() | {"tokenizer.chat_template": "{{ raise_exception('No system prompt') }}"})
    with pytest.raises(InvalidRequest, match="No system prompt"):
        tokenize(OWNER, file, "a", templated=True)
    with pytest.raises(TooLarge, match="20,001 characters"):
        tokenize(OWNER, file, "a" * (MAX_CHARACTERS + 1))
