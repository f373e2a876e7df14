"""The gateway's own answers to calls that it does not pass on."""

from aiohttp import web

from paribus.gateway.account import Account
from paribus.gateway.wires.base import Wire


def refusal(wire: Wire, status: int, code: str, message: str) -> web.Response:
    body = wire.error(status, code, f"paribus gateway: {message}")
    return web.json_response(body, status=status, headers={"x-should-retry": "false"})


def refusal_of_ended(wire: Wire, account: Account) -> web.Response:
    """Always a 400: agents would retry a 429 or a 500 for minutes."""
    code = account.outage.reason if account.outage else str(account.ended)
    return refusal(wire, 400, code, account.why_ended)
