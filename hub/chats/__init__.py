"""Conversations: the tree of their messages, where they are kept, and the forms in which they leave."""

from hub.chats.answers import Answer, Setup
from hub.chats.conversation import Conversation, Node

__all__ = ["Answer", "Conversation", "Node", "Setup"]
