"""The life of a serving process: start, tell the terminal, wait, and end cleanly."""

import signal
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress

from hub.backends.protocol import BackendHost, Opening
from hub.backends.registry import open_backend
from hub.cli.session import leave_unfinished_work
from hub.cli.terminal import ProgressLine, describe_model, printable, remark
from hub.core.events import Progress
from hub.core.options import LoadOptions
from hub.core.settings import Settings
from hub.core.units import format_bytes
from hub.deploy.services import create_service
from hub.server.gate import owner_link
from hub.server.launch import Server, running_server
from hub.server.share import ShareError, share_link
from hub.server.uploads import expiring_uploads, private_upload_folder
from hub.service import OWNER, Service

POLL_SECONDS = 0.2


def serve_until_stopped(settings: Settings) -> None:
    """Ctrl-C, SIGTERM and closing the terminal are the ordinary end."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # nohup has it ignored.
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        uploads = stack.enter_context(private_upload_folder())
        page_up = threading.Event()
        service = stack.enter_context(closing(_start_service(settings, page_up)))
        server = stack.enter_context(running_server(service))
        stack.enter_context(expiring_uploads(uploads, settings.keep_uploads_minutes * 60))
        page_up.set()
        _announce(service, server, stack)
        _follow_first_model(service)
        while True:
            time.sleep(3600)
    leave_unfinished_work(0)


def _start_service(settings: Settings, page_up: threading.Event) -> Service:
    def open_after_page(name: str, options: LoadOptions, host: BackendHost) -> Opening:
        """Importing torch meanwhile would double the wait for the page."""
        while not page_up.wait(POLL_SECONDS):
            yield Progress("load")
        return (yield from open_backend(name, options, host))

    service = create_service(settings, open_after_page)
    service.start()
    return service


def _announce(service: Service, server: Server, stack: ExitStack) -> None:
    settings, url = service.settings, server.url
    _say(f"Page: {url}")
    _say(f"API:  {url}/v1{_describe_api(settings)}")
    _say(f"MCP:  {url}/gradio_api/mcp/")
    if settings.share:
        try:
            url = stack.enter_context(share_link(server))
            _say(f"Share link: {url}")
        except ShareError as error:
            remark(f"{error} The local page is still running.")
    if settings.sign_in and not settings.signs_in:
        reason = "--auth asks for passwords" if settings.auth else "this is not a Space"
        remark(f"Visitors do not sign in with Hugging Face here, since {reason}.")
    if settings.public:
        _say(_describe_visitors(service))
    if key := service.access.owner_key:
        _say(f"Owner's link, to keep to yourself: {owner_link(server.url, key)}")


def _describe_api(settings: Settings) -> str:
    if settings.api_key:
        return " (needs the key)"
    return " (closed until you set --api-key)" if settings.public or settings.auth else ""


def _describe_visitors(service: Service) -> str:
    settings = service.settings
    limits, known = settings.visitor, settings.auth or settings.signs_in
    return (
        f"Visitors{' who log in' if known else ''} can chat, read documents and compare with "
        f"{', '.join(service.access.named)}. They cannot download, load or delete models, or see other people's chats. "
        f"Each gets {limits.at_once} answers at once and {limits.per_minute} a minute, of up to "
        f"{limits.answer_tokens} tokens, and uploads of up to {format_bytes(limits.upload_bytes)}, "
        f"which are deleted after {settings.keep_uploads_minutes} minutes."
    )


def _follow_first_model(service: Service) -> None:
    """A model that fails leaves the page up, where the owner can choose another."""
    spec = service.catalog.models(OWNER)[0].spec
    with ProgressLine(spec.name) as line:
        while (status := service.catalog.model(OWNER, spec)).progress is not None:
            line.show(status.progress)
            time.sleep(POLL_SECONDS)
    if status.info is not None:
        notices = [notice for notice in status.info.notices if notice not in service.settings.advice.values()]
        _say("\n".join([f"Ready: {describe_model(status.info)}", *notices]))
    elif status.error:
        remark(f"lenshub: {status.error}")


def _say(text: str) -> None:
    print(printable(text), flush=True)
