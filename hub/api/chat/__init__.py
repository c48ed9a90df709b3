"""OpenAI's `POST /v1/chat/completions`, with what vLLM, llama.cpp and TGI have added to it."""

from hub.api.chat import manners
from hub.api.chat.body import ChatBody
from hub.api.chat.replies import ChatReply
from hub.api.chat.translation import to_request
from hub.api.dialect import ApiDialect

CHAT = ApiDialect(ChatBody, to_request, ChatReply, manners.error, manners.model_card, manners.model_list)
