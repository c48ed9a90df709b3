"""Anthropic's `POST /v1/messages`."""

from hub.api.dialect import ApiDialect
from hub.api.messages import manners
from hub.api.messages.body import MessagesBody
from hub.api.messages.replies import MessagesReply
from hub.api.messages.translation import to_request

MESSAGES = ApiDialect(
    MessagesBody, to_request, MessagesReply, manners.error, manners.model_card, manners.model_list, "x-api-key"
)
