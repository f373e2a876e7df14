"""One plain call to a model, from code that runs outside a sandbox."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from paribus.contract import Unavailable
from paribus.gateway.client import Gateway
from paribus.gateway.models import NoRoute
from paribus.gateway.records import Meter, Route
from paribus.gateway.wires import WIRES
from paribus.gateway.wires.base import Message, Question
from paribus.suite import Trial


class Answer(msgspec.Struct, frozen=True):
    """`text` is None if the provider rejected the request; `meter.rejection` then says why."""

    text: str | None
    meter: Meter


def ask(
    gateway: Gateway,
    model: str,
    prompt: str | Sequence[Mapping[str, str]],
    *,
    system: str | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    route: Route | None = None,
    trial: Trial | None = None,
    purpose: str = "chat",
    name: str = "",
    transcript: Path | None = None,
) -> Answer:
    """Ask once, or raise `Unavailable`. A prompt is a text, or messages with a role and content.

    The last four arguments place and name the transcript, as in `Gateway.open_trial`.
    """
    from http.client import HTTPConnection, HTTPException

    try:
        endpoint = gateway.endpoint(model, route)
    except NoRoute as error:
        raise Unavailable(str(error), "unknown_model") from None
    messages = [Message("system", system)] if system else []
    if isinstance(prompt, str):
        messages.append(Message("user", prompt))
    else:
        messages += (Message(turn["role"], turn["content"]) for turn in prompt)
    question = Question(endpoint.model_id, messages, max_tokens, temperature)
    path, body = WIRES[endpoint.wire].request(question)
    prompts = [message.text for message in messages if message.role in ("system", "user")]
    with (
        gateway.open_trial(
            endpoint, prompts, trial=trial, purpose=purpose, name=name, transcript=transcript
        ) as opened,
        closing(HTTPConnection("127.0.0.1", gateway.port)) as connection,
    ):
        headers = {"authorization": f"Bearer {opened.token}", "content-type": "application/json"}
        try:
            connection.request("POST", f"/{path}", msgspec.json.encode(body), headers)
            connection.getresponse().read()
        except (OSError, HTTPException) as error:
            raise Unavailable(f"the gateway did not answer: {error}", "gateway_error") from error
    meter = opened.close()
    meter.raise_if_unscorable()
    return Answer((meter.last_text or "") if meter.turns else None, meter)


async def ask_async(
    gateway: Gateway, model: str, prompt: str | Sequence[Mapping[str, str]], **choices: Any
) -> Answer:
    """`ask`, in a thread of its own, since the event loop's pool would cap the calls at once."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    thread = ThreadPoolExecutor(1)
    try:
        return await asyncio.wrap_future(thread.submit(ask, gateway, model, prompt, **choices))
    finally:
        thread.shutdown(wait=False)
