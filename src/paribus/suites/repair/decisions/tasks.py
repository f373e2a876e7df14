"""`builtin:decisions`. Reading the tasks downloads nothing; building one needs the host."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from paribus.memory.protocol import commit_item
from paribus.sandbox import Spec, open_sandbox
from paribus.suites.repair import images, trees
from paribus.suites.repair.decisions import testing
from paribus.suites.repair.decisions.history import REPRO, commits_of, record
from paribus.suites.repair.decisions.host import check_out
from paribus.suites.repair.decisions.records import DATA, Decision, chat, decisions, decoys
from paribus.suites.repair.options import Options
from paribus.suites.repair.recall.past import Past
from paribus.suites.repair.task import Sealed, Task

#: Raise it when a change to this package's code alters a built workspace or its grading.
_BUILD_VERSION = 1


def decision_tasks() -> Iterator[Task]:
    shared = b"".join((DATA / name).read_bytes() for name in ("decoys.toml", "routine.toml"))
    for name, decision in decisions().items():
        content = f"{_BUILD_VERSION} {trees.digest_tree(DATA / name)}".encode() + shared
        for source in ("conversation", "history") if decision.conversation else ("history",):
            digest = hashlib.sha256(source.encode() + content).hexdigest()
            yield _task(name, decision, source, digest)


def _task(name: str, decision: Decision, source: str, digest: str) -> Task:
    folder = DATA / name
    existing = [f"tests/test_{Path(decision.module).name}"]
    if decision.tier == "real-function":
        existing += ["--doctest-modules", decision.module]
    return Task(
        id=f"{name}-history" if source == "history" and decision.conversation else name,
        format="decisions",
        digest=digest,
        prompt=testing.prompt_for(_report(decision), [REPRO]),
        tags={"source": source, "tier": decision.tier, "category": decision.category},
        cluster=name,
        builder=f"{__name__}:build",
        past=f"{__name__}:past",
        extra={"decision": name},
        checks=(
            testing.pytest_check("existing", existing),
            testing.pytest_check("repro", [REPRO]),
            testing.pytest_check("hidden", [testing.HIDDEN]),
        ),
        sealed=Sealed(
            solution=str(folder / "solution.patch"),
            naive=(str(folder / "naive.patch"),),
            hidden={testing.HIDDEN: str(folder / "test_hidden.py")},
        ),
        feedback_rounds=testing.FEEDBACK_ROUNDS,
    )


def _report(decision: Decision) -> str:
    return " ".join(decision.report.split())


def build(task: Task, folder: Path, options: Options) -> None:
    write_repository(task, folder, options.host)
    with open_sandbox(options.sandbox, Spec(image=images.image_for(task, options, None))) as box:
        testing.require_pytest(box)


def write_repository(task: Task, folder: Path, host: Path | None) -> None:
    check_out(host, folder)
    for commit in commits_of(task.extra["decision"], task.tags["source"]):
        record(commit, folder)


def past(task: Task) -> Past:
    name, source = task.extra["decision"], task.tags["source"]
    decision = decisions()[name]
    items = [commit_item(commit.message, commit.date) for commit in commits_of(name, source)]
    items += [chat(decoy.turns, decoy.date) for decoy in decoys()]
    if source == "conversation" and (conversation := decision.conversation):
        deciding, sentence = chat(conversation.turns, decision.date), conversation.decision
    else:
        deciding = commit_item(decision.history.deciding_commit, decision.date)
        sentence = decision.history.decision
    noise = [item for item in items if item != deciding]
    return Past(_report(decision), noise, [deciding], sentence)
