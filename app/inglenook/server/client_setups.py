"""The lines that point each common client at the server."""

import json
import shlex
import sys
from collections.abc import Callable

from msgspec import Struct


class Target(Struct, frozen=True):
    """What a client is to be pointed at."""

    address: str
    """It ends in /v1."""
    model: str
    has_key: bool = False
    context: int | None = None
    """Agents assume a far larger one unless told, and then shorten their history too late."""

    @property
    def key(self) -> str:
        """Never the real key, since the lines are on the screen."""
        return "YOUR_KEY" if self.has_key else "unused"


def _quoted(text: str) -> str:
    """A string that Python, TOML and YAML all read as `text`."""
    return json.dumps(text, ensure_ascii=False)


def _word(text: str) -> str:
    """One word for the shell, which on Windows is PowerShell."""
    return "'" + text.replace("'", "''") + "'" if sys.platform == "win32" else shlex.quote(text)


def _shell(command: str, **variables: str) -> str:
    prefix = "$env:" if sys.platform == "win32" else "export "
    return "\n".join(
        [*(f"{prefix}{key}={_word(text)}" for key, text in variables.items()), command]
    )


def _claude_code(to: Target) -> str:
    return _shell(
        f"claude --model {_word(to.model)}",
        ANTHROPIC_BASE_URL=to.address.removesuffix("/v1"),
        ANTHROPIC_AUTH_TOKEN=to.key,
        ANTHROPIC_DEFAULT_HAIKU_MODEL=to.model,
        CLAUDE_CODE_SUBAGENT_MODEL=to.model,
        **({"CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(to.context)} if to.context else {}),
    )


def _codex(to: Target) -> str:
    lines = f"""\
# At the top of ~/.codex/config.toml
model = {_quoted(to.model)}
model_provider = "inglenook"
web_search = "disabled"
model_providers.inglenook.name = "Inglenook"
model_providers.inglenook.base_url = {_quoted(to.address)}"""
    key_line = '\nmodel_providers.inglenook.env_key = "INGLENOOK_API_KEY"'
    context_line = f"\nmodel_context_window = {to.context}" if to.context else ""
    return lines + key_line * to.has_key + context_line


def _continue(to: Target) -> str:
    return f"""\
# Under `models:` in ~/.continue/config.yaml
  - name: Inglenook
    provider: openai
    model: {_quoted(to.model)}
    apiBase: {_quoted(to.address)}
    apiKey: {to.key}"""


def _aider(to: Target) -> str:
    command = f"aider --model {_word(f'openai/{to.model}')}"
    return _shell(command, OPENAI_API_BASE=to.address, OPENAI_API_KEY=to.key)


def _openai(to: Target) -> str:
    return f"""\
from openai import OpenAI
client = OpenAI(base_url={_quoted(to.address)}, api_key="{to.key}")
reply = client.responses.create(model={_quoted(to.model)}, input="Hi")
print(reply.output_text)"""


def _anthropic(to: Target) -> str:
    return f"""\
from anthropic import Anthropic
client = Anthropic(base_url={_quoted(to.address.removesuffix("/v1"))}, api_key="{to.key}")
reply = client.messages.create(
    model={_quoted(to.model)}, max_tokens=500,
    messages=[{{"role": "user", "content": "Hi"}}],
)
print(reply.content[-1].text)"""


CLIENTS: dict[str, Callable[[Target], str]] = {
    "Claude Code": _claude_code,
    "Codex": _codex,
    "Continue": _continue,
    "Aider": _aider,
    "Python: openai": _openai,
    "Python: anthropic": _anthropic,
}
