"""Adds what a memory recalls to an agent's first prompt."""

import traceback
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

from paribus.arms.outages import as_outage
from paribus.contract import ArmFault, Unavailable
from paribus.memory.choice import ORACLE, Choice
from paribus.memory.consulting import Answer
from paribus.suites.repair.options import Options
from paribus.suites.repair.prompts import Prompt
from paribus.suites.repair.recall.past import Past, past_of
from paribus.suites.repair.recall.recollection import NO_DECIDING_ITEM, ask, recollect
from paribus.suites.repair.task import Task


class NothingToKnow(Exception):
    """The oracle has no item to give, so it is no upper bound for this task."""

    reason = NO_DECIDING_ITEM


@dataclass(frozen=True)
class MemoryBriefer:
    choice: Choice
    options: Options

    def __call__(self, prompt: Prompt, task: Task, logs: Path, seconds: float) -> Prompt:
        past = past_of(task, self.options)
        if self.choice.name == ORACLE and not past.deciding:
            raise NothingToKnow("the task names no chat or commit that decides it")
        recalled = recollect(self._answer(past, seconds), past, task, self.options)
        (logs / "recalled.txt").write_text(recalled.text, encoding="utf-8")
        user = "\n\n".join(filter(None, [prompt.user, recalled.text]))
        measures = {**prompt.measures, "memory": self.choice.name, **recalled.measures}
        return Prompt(user, prompt.system, measures)

    def _answer(self, past: Past, seconds: float) -> Answer:
        """In a thread, so that a memory that hangs is blamed for it, and not the harness."""
        answer: Future[Answer] = Future()

        def work() -> None:
            try:
                answer.set_result(ask(self.choice, past, self.options.recall_k))
            except BaseException as error:
                answer.set_exception(error)

        Thread(target=work, daemon=True).start()
        if not wait([answer], seconds).done:
            raise ArmFault(f"the memory gave no answer within {seconds:g} s", "timeout")
        error = answer.exception()
        if error is None or self.choice.is_builtin or isinstance(error, ArmFault | Unavailable):
            return answer.result()
        raise as_outage(error) or ArmFault("".join(traceback.format_exception(error)), "exception")
