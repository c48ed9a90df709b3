"""The process-wide settings under which transformers and bitsandbytes run. The user's environment overrides them."""

import logging
import os

import transformers

_ENVIRONMENT = {
    # One parallel torch operation on a second thread halves the speed of the fused kernels.
    "HF_DEACTIVATE_ASYNC_LOAD": "1",
    # Loading a model should not fetch compiled code from the Hub.
    "USE_HUB_KERNELS": "NO",
    # bitsandbytes ignores that switch. Pointed at no build of its Hub kernel, it uses the one that it ships.
    "LOCAL_KERNELS": "kernels-community/quantization-bitsandbytes=unused",
}


def configure_libraries() -> None:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    if "TRANSFORMERS_VERBOSITY" not in os.environ:
        # Their warnings are for programmers, and 8-bit layers log one for every token.
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        for library in ("accelerate", "bitsandbytes"):
            logging.getLogger(library).setLevel(logging.ERROR)
