"""The facade that every front end uses: who may do what, which models are in memory, and their answers."""

from hub.service.access import OWNER, Caller
from hub.service.facade import Service
from hub.service.status import ModelSpec, ModelStatus, Status

__all__ = ["OWNER", "Caller", "ModelSpec", "ModelStatus", "Service", "Status"]
