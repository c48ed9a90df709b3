import base64
import io
import shutil
import zipfile
from contextlib import closing
from dataclasses import replace

import pytest

from hub.core.errors import Forbidden
from hub.core.settings import Settings
from hub.demos import read_demo
from hub.service import OWNER
from hub.ui.demo_editor.editing import Edit
from hub.ui.demo_editor.form import DemoForm
from hub.ui.demo_editor.tab import perform
from tests.demos.samples import FULL, SAMPLES, write_demo
from tests.scripted import ScriptedBackend, scripted_service
from tests.service.asking import VISITOR


@pytest.fixture
def do(tmp_path):
    (uploads := tmp_path / "uploads").mkdir()
    with closing(scripted_service(ScriptedBackend(), data_dir=tmp_path / "data")) as service:
        yield lambda action, caller=OWNER, **sent: perform(service, caller, Edit(action=action, **sent), uploads)


def test_the_form_holds_all_of_a_demo(tmp_path):
    more = 'top_k = 0\nstop = ["a\\nb"]\nframes = 3\nthinking = false\nprocessor_kwargs = { split = true, tiles = 4 }\n'
    demo = Settings(**read_demo(write_demo(tmp_path, FULL.replace("[settings]\n", f"[settings]\n{more}"))))
    assert DemoForm.of(demo).read() == demo
    assert DemoForm.of(replace(demo, feedback=False)).read() == replace(demo, feedback=False)


def test_it_starts_from_what_the_chat_shows_and_says_what_it_leaves_out(do):
    settings = {"system": "Be brief.", "temperature": "0,3", "detail": "auto", "schema": "{}"}
    reply = do("draw", chat={"model": "acme/other", "quant": "4bit", "settings": settings})
    demo = DemoForm(**reply["values"]).read()
    assert (demo.models, demo.system_prompt, demo.defaults.sampling.temperature) == (("acme/other",), "Be brief.", 0.3)
    assert "a JSON schema" in reply["messages"] and "--quant 4bit" in reply["messages"]


def test_a_download_holds_files_whose_uploads_have_expired(do, tmp_path):
    upload = shutil.copy(SAMPLES / "clean.png", tmp_path / "uploads")
    form = do("attach", form={"title": "Acme"}, target="logo", upload=upload)["values"]
    shutil.rmtree(tmp_path / "uploads")
    content = base64.b64decode(do("download", form=form)["signals"]["download"]["content"])
    zipfile.ZipFile(io.BytesIO(content)).extractall(tmp_path / "unpacked")
    assert read_demo(tmp_path / "unpacked")["logo"].read_bytes() == (SAMPLES / "clean.png").read_bytes()


@pytest.mark.parametrize(
    ("form", "sentence"),
    [
        ({"examples": [{"files": [__file__]}]}, "not among this demo"),
        ({"links": "https://acme.test"}, "a label of its own"),
        ({"settings": {"temperature": "hot"}}, "Temperature must be a number"),
        ({"color": "tael"}, "Did you mean teal?"),
    ],
)
def test_a_mistake_is_said_and_nothing_is_given(do, form, sentence):
    reply = do("download", form=form)
    assert sentence in reply["messages"]
    assert not reply["signals"]


def test_a_visitor_is_refused(do):
    with pytest.raises(Forbidden):
        do("draw", caller=VISITOR)
