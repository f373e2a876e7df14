"""The four formats in which models are called."""

from paribus.gateway.records import WireName
from paribus.gateway.wires.anthropic import AnthropicMessages
from paribus.gateway.wires.base import Wire
from paribus.gateway.wires.chat import ChatCompletions
from paribus.gateway.wires.gemini import Gemini
from paribus.gateway.wires.responses import Responses

WIRES: dict[WireName, Wire] = {
    wire.name: wire for wire in (ChatCompletions(), Responses(), AnthropicMessages(), Gemini())
}
