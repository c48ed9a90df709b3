"""A Hugging Face Hub on loopback, for the real client. Its routes and headers follow that client's source."""

from tests.stand_in.server import StandInHub, standing_in

__all__ = ["StandInHub", "standing_in"]
