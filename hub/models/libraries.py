"""The releases of transformers and its kin that were tested, and the settings under which they run.

The libraries read these settings from the environment, so none is imported here and the user's own values win.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata, resources

_LOADING = {
    # One parallel torch operation on a second thread halves the speed of the fused kernels.
    "HF_DEACTIVATE_ASYNC_LOAD": "1",
    # Loading a model should not fetch compiled code from the Hub.
    "USE_HUB_KERNELS": "NO",
    # bitsandbytes ignores that switch. Pointed at no build of its Hub kernel, it uses the one that it ships.
    "LOCAL_KERNELS": "kernels-community/quantization-bitsandbytes=unused",
}


def tested_versions() -> dict[str, str]:
    """By distribution, from the constraints file that `make` installs with."""
    lines = resources.files("hub").joinpath("constraints.txt").read_text(encoding="utf-8").splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))


def version_notices() -> Iterator[str]:
    """Only transformers is named: it holds the models' own code, so a release can change their answers."""
    installed, tested = metadata.version("transformers"), tested_versions()["transformers"]
    if installed != tested:
        yield (
            f"transformers {installed} has not been tested with lenshub. "
            f"If this model misbehaves, install transformers=={tested}."
        )


def configure_libraries() -> None:
    for name, value in _LOADING.items():
        os.environ.setdefault(name, value)


@contextmanager
def configuration_undone() -> Iterator[None]:
    """For a load inside another program, whose own use of the libraries must go on as before."""
    unset = _LOADING.keys() - os.environ.keys()
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


def silence_libraries() -> None:
    """For a process of our own, before it imports them. Their warnings and progress bars are for programmers."""
    if "TRANSFORMERS_VERBOSITY" not in os.environ:
        os.environ["TRANSFORMERS_VERBOSITY"] = "error"
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        for library in ("accelerate", "bitsandbytes", "transformers"):
            logging.getLogger(library).setLevel(logging.ERROR)
