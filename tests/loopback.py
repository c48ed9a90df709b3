"""Any ASGI app on a loopback port, and a way to wait for what it does."""

import socket
import threading
import time
from contextlib import contextmanager

import uvicorn

PATIENCE_SECONDS = 60


@contextmanager
def listening(app, lifespan="off", **options):
    """Serve until the block ends. Gives the base URL, without a final slash. Keywords go to uvicorn."""
    config = uvicorn.Config(app, log_config=None, lifespan=lifespan, timeout_graceful_shutdown=1, **options)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = f"http{'s' if config.is_ssl else ''}://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield url
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


def wait_until(condition, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
