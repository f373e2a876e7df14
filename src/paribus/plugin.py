"""The public names for packages that add a suite or an arm."""

from paribus.arms.callables import python_arm
from paribus.arms.commands import FilterCommand, JsonLinesCommand
from paribus.arms.specs import command_line
from paribus.contract import (
    ACCURACY,
    ArmFault,
    Case,
    Grade,
    Metric,
    Notice,
    Problem,
    Scoring,
    Validation,
)
from paribus.gateway import UNKEYED_GATEWAY_OPTIONS, GatewayOptions, ask, ask_async, start_gateway
from paribus.inputs.tables import Field, read_table
from paribus.suite import LATENCY_AND_COST, Suite, Trial

__all__ = [
    "ACCURACY",
    "LATENCY_AND_COST",
    "UNKEYED_GATEWAY_OPTIONS",
    "ArmFault",
    "Case",
    "Field",
    "FilterCommand",
    "GatewayOptions",
    "Grade",
    "JsonLinesCommand",
    "Metric",
    "Notice",
    "Problem",
    "Scoring",
    "Suite",
    "Trial",
    "Validation",
    "ask",
    "ask_async",
    "command_line",
    "python_arm",
    "read_table",
    "start_gateway",
]
