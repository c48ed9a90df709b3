"""Links that open the page with a model, settings and a prompt filled in."""

from collections.abc import Iterator
from urllib.parse import parse_qsl, urlencode

from hub.core.errors import TooLarge
from hub.ui.chat.draft import Change, Draft
from hub.ui.chat.form import is_field, read_options, read_setup
from hub.ui.chat.session import Session
from hub.ui.views import render

# What proxies commonly allow for a request's first line.
MAX_LINK_LENGTH = 8000


def base_address(address: str) -> str:
    """The page's address, ending in a slash, without the query that may hold the owner's key."""
    return address.partition("#")[0].partition("?")[0].rstrip("/") + "/"


def link(session: Session, draft: Draft) -> Iterator[Change]:
    """Copy a link whose prompt is the message box, or else the chat's first question."""
    setup = session.setup(draft)
    read_options(draft.settings)
    prompt = draft.text or next((message.text for message in session.chat.messages), "")
    defaults = {"quant": session.service.settings.options.quant, "system": session.demo.system_prompt}
    fields = {name: text for name, text in draft.settings.items() if is_field(name)}
    # A model in a folder goes by the name that visitors know: they may not name its path, nor should they see it.
    values = {"model": session.service.access.alias_of(setup.model), "quant": setup.quant, **fields, "prompt": prompt}
    query = urlencode({name: text for name, text in values.items() if text != defaults.get(name, "")})
    address = f"{base_address(draft.address)}?{query}"
    if len(address) > MAX_LINK_LENGTH:
        raise TooLarge("The prompt and the settings are too long for a link. Shorten them, or export the chat.")
    yield Change(("problem",), {"dialog": render("chat/link.html", address=address), "copy": address})


def follow_link(session: Session, address: str) -> Iterator[Change]:
    """Fill in what a link holds, then check it. Anyone can write a link, so nothing is sent, loaded or downloaded."""
    values = dict(parse_qsl(address.partition("#")[0].partition("?")[2], keep_blank_values=True))
    fields = {name: text for name, text in values.items() if is_field(name)}
    if not (fields or values.keys() & {"model", "quant", "prompt"}):
        return
    signal = {
        "settings": {"system": session.demo.system_prompt, **fields},
        "text": values.get("prompt", ""),
    }
    yield Change((), signal)
    session.choose(values.get("model", session.spec.name), values.get("quant", session.spec.options.quant))
    yield Change(signal={"choice": session.choice})
    read_setup(fields, session.spec, session.info)
    read_options(fields)
