"""Runs agents on the tiny repair task, against a scripted model."""

from repair_support import FIX, run_arms
from scripted_model import Say, shell_call

MODEL = "anthropic/claude-sonnet-4-6"
USAGE = ("turns", "tool_uses", "input_tokens", "cache_read_tokens", "cache_write_tokens")
USAGE += ("output_tokens", "reasoning_tokens")


def does(command):
    """A model that runs one command for each thing that the user says, and then stops."""

    def script(request):
        if any(role == "tool" for role, _ in request.messages):
            return Say("All done.")
        return Say("Working.", [shell_call(request, command)])

    return script


fixes = does(FIX)


def option_flags(**options):
    return [word for name, value in options.items() for word in ("--option", f"{name}={value}")]


def run_agents(project, server, arms, *flags, model=MODEL, **choices):
    """`arms` are built-in names, or specs by label. Returns each one's result."""
    arms = arms if isinstance(arms, dict) else {name: name for name in arms}
    flags = ["--model", model, *option_flags(base_url=server.base_url), *flags]
    return run_arms(project, arms, *flags, **choices)


def usage(result):
    return {name: result.measures[name] for name in USAGE}
