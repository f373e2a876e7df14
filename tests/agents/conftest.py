import os

import pytest

from agent_support import fixes
from repair_support import PLAIN, write_task
from scripted_model import ScriptedModel


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in [name for name in os.environ if name.endswith("_API_KEY")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with ScriptedModel(fixes) as started:
        yield started


@pytest.fixture
def task(project):
    return write_task(project, files=PLAIN)
