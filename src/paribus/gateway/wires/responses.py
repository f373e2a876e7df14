"""OpenAI Responses."""

from paribus.gateway.records import Usage
from paribus.gateway.wires import base
from paribus.gateway.wires.base import (
    Json,
    Message,
    Question,
    Reply,
    Wire,
    mapping,
    mappings,
    text_of,
)

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class Responses(Wire):
    name = "responses"
    paths = ("responses", "responses/compact")
    counting_paths = ("responses/input_tokens",)

    def messages(self, body: Json) -> list[Message]:
        found = [Message("system", text_of(body.get("instructions")))]
        if isinstance(body.get("input"), str):
            found.append(Message("user", body["input"]))
        for item in mappings(body.get("input")):
            if "role" in item:
                found.append(base.openai_message(item))
            elif "output" in item:
                found.append(Message("tool", text_of(item["output"])))
            elif _is_call(item):
                found.append(Message("assistant", ""))
        return found

    def tools(self, body: Json) -> list[Json]:
        holders = [body, *mappings(body.get("input"))]
        return [tool for holder in holders for tool in mappings(holder.get("tools"))]

    def read(self, reply: Reply, data: Json) -> None:
        kind = data.get("type")
        if kind == "response.output_item.done":
            _read_item(reply, mapping(data.get("item")))
        elif kind == "error":
            reply.error = mapping(data.get("error")) or data
        elif kind in _LAST_EVENTS:
            _read_response(reply, mapping(data.get("response")))
        elif kind is None and "output" in data:
            _read_response(reply, data)

    def usage(self, counts: Json) -> Usage | None:
        return base.openai_usage(counts, "input_tokens", "output_tokens")

    def request(self, question: Question) -> tuple[str, Json]:
        return "v1/responses", base.given(
            model=question.model,
            input=base.turns(question.messages),
            max_output_tokens=question.max_tokens,
            temperature=question.temperature,
            store=False,
        )


def _is_call(item: Json) -> bool:
    return str(item.get("type")).endswith("_call")


def _read_item(reply: Reply, item: Json) -> None:
    if _is_call(item):
        reply.add_tool_call()
    elif item.get("type") == "message" and item.get("role") != "user":
        reply.add_text(text_of(item.get("content")))


def _read_response(reply: Reply, response: Json) -> None:
    if output := mappings(response.get("output")):  # it repeats the items that were streamed
        reply.text.clear()
        reply.tool_calls.clear()
        for item in output:
            _read_item(reply, item)
    reply.name_model(response.get("model"))
    reply.add_usage(response.get("usage"))
    if response.get("error") or response.get("status") == "failed":
        reply.error = mapping(response.get("error")) or {"message": "the response failed"}
    reply.finished = True
