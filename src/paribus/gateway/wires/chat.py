"""OpenAI Chat Completions, which most providers and local servers also speak."""

from paribus.gateway.records import Usage
from paribus.gateway.wires import base
from paribus.gateway.wires.base import Json, Message, Question, Reply, Wire, mapping, mappings


class ChatCompletions(Wire):
    name = "chat"
    paths = ("chat/completions",)

    def messages(self, body: Json) -> list[Message]:
        return [base.openai_message(item) for item in mappings(body.get("messages"))]

    def read(self, reply: Reply, data: Json) -> None:
        reply.name_model(data.get("model"))
        reply.add_usage(data.get("usage"))
        for choice in mappings(data.get("choices")):
            reply.add_usage(choice.get("usage"))  # Moonshot
            message = mapping(choice.get("message") or choice.get("delta"))
            if not choice.get("index"):
                reply.add_text(base.text_of(message.get("content")))
            for call in mappings(message.get("tool_calls")):
                if "message" in choice:
                    reply.add_tool_call()
                else:
                    _read_call_part(reply, choice, call)
            if mapping(message.get("function_call")).get("name"):
                reply.add_tool_call()
            if choice.get("error") or choice.get("finish_reason") == "error":  # OpenRouter
                reply.error = mapping(choice.get("error")) or {"message": "the reply broke off"}
            reply.finished |= "message" in choice or bool(choice.get("finish_reason"))

    def usage(self, counts: Json) -> Usage | None:
        return base.openai_usage(counts, "prompt_tokens", "completion_tokens")

    def request(self, question: Question) -> tuple[str, Json]:
        return "v1/chat/completions", base.given(
            model=question.model,
            messages=base.turns(question.messages),
            max_tokens=question.max_tokens,
            temperature=question.temperature,
        )


def _read_call_part(reply: Reply, choice: Json, call: Json) -> None:
    """Some servers number every call 0, some repeat the id or the name, and some give neither."""
    index, call_id = call.get("index"), call.get("id")
    place = repr((choice.get("index"), index))
    if call_id:
        reply.tool_calls.add((place, str(call_id)))
    elif mapping(call.get("function")).get("name") and (
        index is None or not any(key[0] == place for key in reply.tool_calls)
    ):
        reply.add_tool_call(place)
