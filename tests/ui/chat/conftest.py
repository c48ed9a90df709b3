import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from hub.service import OWNER
from hub.ui.chat.actions import perform
from hub.ui.chat.draft import REGIONS, Draft, Upload
from hub.ui.chat.examples import Examples
from hub.ui.chat.screen import draw
from hub.ui.chat.session import Session
from tests.scripted import ScriptedBackend, scripted_service

SAMPLES = Path(__file__).parents[2] / "samples"


class Desk:
    """A session without a browser. It keeps what each region shows and every signal that was given."""

    def __init__(self, service, caller, examples, uploads):
        self.session = Session(service, caller, examples, uploads)
        self.uploads = uploads
        self.shown = {region: str(draw(self.session, region)) for region in REGIONS}
        self.signals = {}

    def begin(self, action, **draft):
        spec = self.session.spec
        draft = Draft(**{"model": spec.name, "quant": spec.options.quant, **draft})
        with closing(perform(action, self.session, draft)) as changes:
            for change in changes:
                self.shown |= {region: str(draw(self.session, region)) for region in change.regions}
                self.signals |= change.signal
                yield change

    def do(self, action, **draft):
        self.signals = {}
        list(self.begin(action, **draft))
        return self.signals

    def upload(self, *names):
        return [Upload(id=name, path=str(shutil.copy(SAMPLES / name, self.uploads)), name=name) for name in names]

    @property
    def texts(self):
        return [node.message.text for node in self.session.chat.path]

    @property
    def last(self):
        return self.session.chat.path[-1]


@pytest.fixture(scope="session")
def examples():
    return Examples(())


@pytest.fixture
def model():
    return ScriptedBackend(tools=True)


@pytest.fixture
def open_desk(tmp_path, examples):
    """`open_desk(*backends, **settings)` starts a service; `open_desk(beside=desk)` is another page of the same one."""
    uploads = tmp_path / "uploads"
    uploads.mkdir()
    with ExitStack() as services:

        def open_one(*backends, caller=OWNER, beside=None, **settings):
            if beside:
                return Desk(beside.session.service, caller, examples, uploads)
            service = services.enter_context(closing(scripted_service(*backends, data_dir=tmp_path, **settings)))
            list(service.load(OWNER, service.catalog.models(OWNER)[0].spec))
            return Desk(service, caller, examples, uploads)

        yield open_one


@pytest.fixture
def desk(open_desk, model):
    return open_desk(model)
