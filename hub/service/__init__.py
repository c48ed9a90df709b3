"""The facade that every front end uses: who may do what, which models are in memory, and their answers."""

from hub.service.access import API_CLIENT, OWNER, Caller
from hub.service.facade import Service
from hub.service.status import ModelSpec, ModelStatus, Status

__all__ = ["API_CLIENT", "OWNER", "Caller", "ModelSpec", "ModelStatus", "Service", "Status"]
