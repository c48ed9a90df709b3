"""The ways in which a program serves `hub.demo`. Each gives the page's address, without a final slash."""

from contextlib import closing, contextmanager

import gradio as gr
from fastapi import FastAPI

from hub.server.demo_blocks import DemoBlocks
from hub.ui import compat
from tests.loopback import listening
from tests.scripted import scripted_service
from tests.serving import serve


@contextmanager
def scripted_demo(*backends, **settings):
    with closing(scripted_service(*backends, **{"proxied": True, **settings})) as service:
        yield DemoBlocks.of(service)


@contextmanager
def served(demo):
    """Its service, as `lenshub serve` would."""
    with serve(demo._service) as app:
        yield app.url


@contextmanager
def launched(blocks, **options):
    _, url, _ = blocks.launch(prevent_thread_lock=True, quiet=True, **compat.WITHOUT_SELF_CHECK, **options)
    try:
        yield url.rstrip("/")
    finally:
        blocks.close(verbose=False)


@contextmanager
def mounted(demo, **options):
    app = FastAPI()
    app.get("/hello")(lambda: "from the host")
    with listening(gr.mount_gradio_app(app, demo, "/tools/lens", mcp_server=True, **options), lifespan="on") as url:
        yield f"{url}/tools/lens"


@contextmanager
def nested(demo, **options):
    with gr.Blocks(analytics_enabled=False) as host:
        gr.Markdown("# Acme")
        with gr.Tab("Try it"):
            demo.render()
        with gr.Tab("Shout"):
            said, heard = gr.Textbox(label="Say"), gr.Textbox(label="Heard")
            said.submit(lambda text: text.upper(), said, heard, api_name="shout")
    with launched(host, mcp_server=True, **options) as url:
        yield url


HOSTS = (launched, mounted, nested)
