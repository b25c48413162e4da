"""The lines that point each common client at the server."""

import json
import shlex
import sys
from collections.abc import Callable

KEY_PLACEHOLDER = "YOUR_KEY"


def setup_lines(client: str, address: str, model: str, has_key: bool) -> str:
    """`address` ends in /v1. The real key is never shown, since the text is on the screen."""
    return CLIENTS[client](address, model, KEY_PLACEHOLDER if has_key else "unused")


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


def _claude_code(address: str, model: str, key: str) -> str:
    return _shell(
        f"claude --model {_word(model)}",
        ANTHROPIC_BASE_URL=address.removesuffix("/v1"),
        ANTHROPIC_AUTH_TOKEN=key,
        ANTHROPIC_DEFAULT_HAIKU_MODEL=model,
        CLAUDE_CODE_SUBAGENT_MODEL=model,
    )


def _codex(address: str, model: str, key: str) -> str:
    lines = f"""\
# At the top of ~/.codex/config.toml
model = {_quoted(model)}
model_provider = "inglenook"
web_search = "disabled"
model_providers.inglenook.name = "Inglenook"
model_providers.inglenook.base_url = {_quoted(address)}"""
    key_line = '\nmodel_providers.inglenook.env_key = "INGLENOOK_API_KEY"'
    return lines + key_line * (key == KEY_PLACEHOLDER)


def _continue(address: str, model: str, key: str) -> str:
    return f"""\
# Under `models:` in ~/.continue/config.yaml
  - name: Inglenook
    provider: openai
    model: {_quoted(model)}
    apiBase: {_quoted(address)}
    apiKey: {key}"""


def _aider(address: str, model: str, key: str) -> str:
    command = f"aider --model {_word(f'openai/{model}')}"
    return _shell(command, OPENAI_API_BASE=address, OPENAI_API_KEY=key)


def _openai(address: str, model: str, key: str) -> str:
    return f"""\
from openai import OpenAI
client = OpenAI(base_url={_quoted(address)}, api_key="{key}")
reply = client.responses.create(model={_quoted(model)}, input="Hi")
print(reply.output_text)"""


def _anthropic(address: str, model: str, key: str) -> str:
    return f"""\
from anthropic import Anthropic
client = Anthropic(base_url={_quoted(address.removesuffix("/v1"))}, api_key="{key}")
reply = client.messages.create(
    model={_quoted(model)}, max_tokens=500,
    messages=[{{"role": "user", "content": "Hi"}}],
)
print(reply.content[-1].text)"""


CLIENTS: dict[str, Callable[[str, str, str], str]] = {
    "Claude Code": _claude_code,
    "Codex": _codex,
    "Continue": _continue,
    "Aider": _aider,
    "Python: openai": _openai,
    "Python: anthropic": _anthropic,
}
