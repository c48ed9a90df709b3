"""What the app lends a backend, for opening one without a service."""

from hub.backends.protocol import BackendHost
from hub.core.generators import drain
from hub.engine.inline import InlineRunner


def open_with(open_backend, name, options, make_room=lambda needed_bytes: None):
    return drain(open_backend(str(name), options, BackendHost(make_room, lambda: 0, lambda: False, InlineRunner())))
