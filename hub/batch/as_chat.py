"""A row as a chat that can be continued."""

from hub.batch.answering import CUT_OFF, question_of
from hub.batch.results import Results
from hub.chats import Conversation
from hub.core.errors import InvalidRequest
from hub.core.events import Events, Finished, Notice, TextDelta
from hub.core.generators import drain
from hub.service import Caller, Service


def save_as_chat(service: Service, caller: Caller, results: Results, number: int, place: int) -> Conversation:
    experiment, row = results.experiment, results.rows_of(number)[place]
    if row is None or row.error:
        raise InvalidRequest("This case has no answer yet.")
    candidate, chat = experiment.candidates[place], Conversation()

    def events() -> Events:
        yield TextDelta(row.answer)
        if notes := row.notes.removesuffix(CUT_OFF).strip():
            yield Notice(notes)
        if candidate.engine != service.settings.options.engine:
            yield Notice(f"This answer is from {row.candidate}. The chat goes on with this app's own engine.")
        yield Finished(
            "length" if CUT_OFF in row.notes else "stop",
            row.prompt_tokens,
            row.completion_tokens,
            0,
            row.first_token_seconds,
        )

    chat.add(question_of(service, caller, results.cases[number], candidate, vision=True))
    drain(chat.answer(experiment.setup(candidate), events()))
    service.chats.save(caller, chat)
    return chat
