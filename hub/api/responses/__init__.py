"""OpenAI's `POST /v1/responses`, with nothing stored: each request brings its whole conversation."""

from hub.api.chat import manners
from hub.api.dialect import ApiDialect
from hub.api.responses.body import ResponsesBody
from hub.api.responses.replies import ResponsesReply
from hub.api.responses.translation import to_request

RESPONSES = ApiDialect(ResponsesBody, to_request, ResponsesReply, manners.error, manners.model_card, manners.model_list)
