"""How each coding CLI is started, continued, and pointed at the gateway.

Each is held to the one model, side calls included. Its web search is off, since a provider would
run that outside the sandbox. It neither retries nor gives up waiting, since the gateway retries.
"""

import json
from typing import ClassVar

from paribus.agents.assignment import Assignment, Report
from paribus.agents.driver import Driver, Launch, Spell

_KEY = "PARIBUS_API_KEY"
_PATIENCE_MS = 3_600_000


def _toml(table: dict[str, object]) -> str:
    """Flat, with dotted keys. These values are written in TOML as they are in JSON."""
    return "".join(f"{key} = {json.dumps(v, ensure_ascii=False)}\n" for key, v in table.items())


def _litellm(spell: Spell) -> dict[str, str]:
    return {"OPENAI_API_BASE": spell.model.sandbox_url, "OPENAI_API_KEY": spell.model.api_key}


class Claude(Driver):
    name = program = "claude"
    installer = "npm install -g @anthropic-ai/claude-code"
    wire = "anthropic"
    environment: ClassVar = {
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "API_TIMEOUT_MS": str(_PATIENCE_MS),
    }

    def launch(self, spell: Spell) -> Launch:
        model = spell.model
        tiers = (f"ANTHROPIC_DEFAULT_{tier}_MODEL" for tier in ("HAIKU", "SONNET", "OPUS"))
        return Launch(
            arguments=[
                *("-p", "--model", model.name),
                # Skipping the permission checks is refused for root, whom most images run as.
                *("--allowedTools", "Bash,Edit,Write,Read,Glob,Grep,NotebookEdit"),
                *("--disallowedTools", "WebSearch,WebFetch"),
                *(["--continue"] if spell.continues else []),
            ],
            environment={
                "ANTHROPIC_BASE_URL": spell.root_url,
                "ANTHROPIC_API_KEY": model.api_key,
                **dict.fromkeys([*tiers, "CLAUDE_CODE_SUBAGENT_MODEL"], model.name),
            },
            stdin=spell.prompt,
        )


class Codex(Driver):
    name = program = "codex"
    installer = "npm install -g @openai/codex"
    wire = "responses"

    def launch(self, spell: Spell) -> Launch:
        provider = {
            "name": "paribus",
            "base_url": spell.model.sandbox_url,
            "env_key": _KEY,
            "wire_api": "responses",
            "request_max_retries": 0,
            "stream_max_retries": 0,
            "stream_idle_timeout_ms": _PATIENCE_MS,
        }
        settings = {
            "model": spell.model.name,
            "model_provider": "paribus",
            "web_search": "disabled",
            "check_for_update_on_startup": False,
            "analytics.enabled": False,
            **{f"model_providers.paribus.{key}": value for key, value in provider.items()},
        }
        return Launch(
            arguments=[
                *("exec", *(["resume", "--last"] if spell.continues else [])),
                # Its own sandbox cannot start inside ours.
                *("--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", "-"),
            ],
            environment={_KEY: spell.model.api_key},
            files={".codex/config.toml": _toml(settings)},
            stdin=spell.prompt,
        )


class Gemini(Driver):
    name = program = "gemini"
    installer = "npm install -g @google/gemini-cli"
    wire = "gemini"
    # It would otherwise start a second copy of itself, with a larger heap.
    environment: ClassVar = {"GEMINI_CLI_NO_RELAUNCH": "true"}

    def launch(self, spell: Spell) -> Launch:
        model = spell.model
        # Its edit fixer, loop detector, summariser and helper agents have models of their own.
        pinned = [
            {"match": {"overrideScope": scope}, "modelConfig": {"model": model.name}}
            for scope in ("core", "codebase_investigator", "cli_help")
        ]
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"maxAttempts": 1, "enableAutoUpdate": False},
            "tools": {"exclude": ["google_web_search", "web_fetch"]},
            "modelConfigs": {"customOverrides": pinned},
        }
        return Launch(
            arguments=[
                *(f"--prompt={spell.prompt}", "--model", model.name, "--yolo", "--skip-trust"),
                *(["--resume", "latest"] if spell.continues else []),
            ],
            environment={"GOOGLE_GEMINI_BASE_URL": spell.root_url, "GEMINI_API_KEY": model.api_key},
            files={".gemini/settings.json": json.dumps(settings)},
        )


class OpenCode(Driver):
    name = program = "opencode"
    installer = "npm install -g opencode-ai"
    environment: ClassVar = {
        f"OPENCODE_DISABLE_{feature}": "1"
        for feature in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    }

    def launch(self, spell: Spell) -> Launch:
        model, name = spell.model, f"paribus/{spell.model.name}"
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": model.sandbox_url, "apiKey": model.api_key, "timeout": False},
            "models": {model.name: {}},
        }
        settings = {"provider": {"paribus": provider}, "small_model": name}
        # Without a title it would spend a call on making one up.
        session = ["--continue"] if spell.continues else ["--title", "task"]
        return Launch(
            arguments=["run", "--pure", "--auto", "--model", name, *session],
            environment={"OPENCODE_CONFIG_CONTENT": json.dumps(settings)},
            stdin=spell.prompt,  # as an argument it would be quoted
        )


class Kimi(Driver):
    name = program = "kimi"
    installer = "npm install -g @moonshot-ai/kimi-code"
    environment: ClassVar = {
        "KIMI_DISABLE_TELEMETRY": "1",
        "KIMI_CODE_NO_AUTO_UPDATE": "1",
        "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": "1",
    }

    def launch(self, spell: Spell) -> Launch:
        return Launch(
            arguments=[f"--prompt={spell.prompt}", *(["--continue"] if spell.continues else [])],
            environment={
                "KIMI_MODEL_NAME": spell.model.name,
                "KIMI_MODEL_API_KEY": spell.model.api_key,
                "KIMI_MODEL_BASE_URL": spell.model.sandbox_url,
            },
        )


class Vibe(Driver):
    name = program = "vibe"
    installer = "uv tool install --python 3.12 mistral-vibe"

    def launch(self, spell: Spell) -> Launch:
        model = spell.model
        settings = _toml(
            {"active_model": "task", "enable_telemetry": False, "enable_update_checks": False}
        )
        provider = _toml(
            {"name": "paribus", "api_base": model.sandbox_url, "api_key_env_var": _KEY}
        )
        entry = _toml({"name": model.name, "provider": "paribus", "alias": "task"})
        return Launch(
            arguments=[
                *(f"--prompt={spell.prompt}", "--auto-approve", "--trust"),
                *(["--continue"] if spell.continues else []),
            ],
            environment={_KEY: model.api_key},
            files={".vibe/config.toml": f"{settings}[[providers]]\n{provider}[[models]]\n{entry}"},
        )


class Aider(Driver):
    name = program = "aider"
    installer = "uv tool install --python 3.12 aider-chat"
    environment: ClassVar = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "AIDER_ANALYTICS": "false"}

    def launch(self, spell: Spell) -> Launch:
        name = f"openai/{spell.model.name}"
        unwanted = (
            *("auto-commits", "gitignore", "check-update", "show-release-notes"),
            *("show-model-warnings", "detect-urls", "pretty", "fancy-input"),
        )
        return Launch(
            arguments=[
                *("--model", name, "--weak-model", name, "--editor-model", name),
                *(f"--message={spell.prompt}", "--yes-always", "--edit-format", "diff"),
                *(f"--no-{feature}" for feature in unwanted),
                *("--chat-history-file", f"{spell.home}/aider.chat.md"),
                *("--input-history-file", f"{spell.home}/aider.input"),
                # It would summarise the task away, for a model whose window it does not know.
                *("--max-chat-history-tokens", "100000"),
                *(["--restore-chat-history"] if spell.continues else []),
            ],
            environment=_litellm(spell),
        )

    def __call__(self, assignment: Assignment) -> Report:
        # It can see only the files that git tracks, and keeps its cache among them.
        assignment.sandbox.run("test -e .git || { git init --quiet && git add --all; }")
        try:
            return super().__call__(assignment)
        finally:
            assignment.sandbox.run("rm -rf .aider.tags.cache.v*")


class MiniSweAgent(Driver):
    name, program = "mini-swe-agent", "mini"
    installer = "uv tool install mini-swe-agent"
    cannot_continue = "mini-swe-agent cannot continue a conversation"
    version_arguments = ("--help",)
    environment: ClassVar = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors",
        "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",
    }

    def launch(self, spell: Spell) -> Launch:
        return Launch(
            arguments=[
                *("--model", f"openai/{spell.model.name}", f"--task={spell.prompt}"),
                *("--yolo", "--exit-immediately", "--cost-limit", "0"),
            ],
            environment=_litellm(spell),
        )


CLIS: dict[str, type[Driver]] = {
    cli.name: cli for cli in (Claude, Codex, Gemini, Vibe, Kimi, OpenCode, Aider, MiniSweAgent)
}
