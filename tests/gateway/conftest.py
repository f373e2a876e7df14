from contextlib import ExitStack

import pytest

from gateway_calls import KEYS, RATE_CARD
from paribus.gateway import GatewayOptions, start_gateway
from scripted_model import Say, ScriptedModel


@pytest.fixture(scope="session")
def _shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    (folder / "rates.toml").write_text(RATE_CARD)
    with ScriptedModel() as server:
        options = GatewayOptions(
            base_url=server.base_url, rate_card=folder / "rates.toml", retries=2, max_outages=10**6
        )
        with start_gateway(options, folder, KEYS) as gateway:
            yield server, gateway


@pytest.fixture
def server(_shared):
    server = _shared[0]
    server.reset()
    server.script = lambda request: Say("Done.")
    return server


@pytest.fixture
def gateway(_shared, server):
    """One gateway for most tests. It retries twice and never gives up on a model."""
    return _shared[1]


@pytest.fixture
def start(server, tmp_path):
    """Start a gateway of the test's own, whose run folder is `tmp_path / "run"`."""
    (tmp_path / "rates.toml").write_text(RATE_CARD)
    with ExitStack() as stack:

        def start(keys=KEYS, **options):
            usual = {"base_url": server.base_url, "rate_card": tmp_path / "rates.toml"}
            options = GatewayOptions(**usual | options)
            return stack.enter_context(start_gateway(options, tmp_path / "run", keys))

        yield start
