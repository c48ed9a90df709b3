"""Whether the CPU kernels can run here at all."""

import logging
from functools import cache
from importlib import import_module

logger = logging.getLogger(__name__)


@cache
def numba_failure() -> str:
    """Why numba cannot be imported, as a notice; empty if it can. It often lags behind numpy and Python."""
    try:
        import_module("numba")
    except Exception as error:  # A missing LLVM library is an `OSError`.
        logger.debug("Importing numba failed.", exc_info=True)
        cause = " ".join(str(error).split()).rstrip(".")
        return f"The fast CPU kernels are off, because numba cannot be imported ({cause}). Reinstall it to mend that."
    return ""
