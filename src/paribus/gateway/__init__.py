"""The local proxy that every model call passes through. Importing this loads no extra."""

from paribus.gateway.asking import Answer, ask, ask_async
from paribus.gateway.client import Gateway, GatewayTrial
from paribus.gateway.launch import start_gateway
from paribus.gateway.models import Endpoint, ModelTable, NoRoute
from paribus.gateway.options import UNKEYED_GATEWAY_OPTIONS, GatewayOptions
from paribus.gateway.records import Limits, Meter, Outage, Route, TrialState, WireName
from paribus.gateway.transcripts import read_transcript

__all__ = [
    "UNKEYED_GATEWAY_OPTIONS",
    "Answer",
    "Endpoint",
    "Gateway",
    "GatewayOptions",
    "GatewayTrial",
    "Limits",
    "Meter",
    "ModelTable",
    "NoRoute",
    "Outage",
    "Route",
    "TrialState",
    "WireName",
    "ask",
    "ask_async",
    "read_transcript",
    "start_gateway",
]
