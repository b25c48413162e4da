"""Connects to one server with the SDK, and answers the app's requests. Runs in a helper process."""

import asyncio
import shutil
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
import pydantic
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types import Implementation

from inglenook import __version__
from inglenook.tools.config import ServerConfig
from inglenook.tools.mcp.conversion import listed_tool, tool_result
from inglenook.tools.mcp.messages import Answer, CallTool, CancelRequest, ListedTool, ListTools
from inglenook.tools.mcp.program import Program
from inglenook_engine.errors import InglenookError
from inglenook_engine.proxies import with_proxies
from inglenook_engine.requests import MOST_TOOLS

CONNECT_SECONDS = 15
MOST_EVENT_BYTES = 64 * 2**20


class Session:
    def __init__(
        self,
        config: ServerConfig,
        environment: dict[str, str],
        program: Program,
        write: Callable[[object], None],
    ) -> None:
        self._config, self._environment = config, environment
        self._program, self._write = program, write
        self._refusal = ""
        """What the status of the last HTTP answer means, if it was an error."""

    async def run(
        self, requests: asyncio.Queue[ListTools | CallTool | CancelRequest | None]
    ) -> str:
        """Answer `requests` until None or a fault. Returns what the fault was, if any."""
        running: dict[int, asyncio.Task[None]] = {}
        try:
            async with AsyncExitStack() as stack:
                client = await self._connect(stack)
                while request := await requests.get():
                    running = {key: task for key, task in running.items() if not task.done()}
                    if not isinstance(request, CancelRequest):
                        running[request.id] = asyncio.create_task(self._answer(client, request))
                    elif request.id in running:
                        running[request.id].cancel()
        except Exception as error:
            return self._cause(error)
        return ""

    async def _connect(self, stack: AsyncExitStack) -> Client:
        async def greet(transport: Any, mode: str) -> Client:
            client = Client(
                transport,
                mode=mode,
                client_info=Implementation(name="Inglenook", version=__version__),
                message_handler=self._note_stray_output,
                cache=None,
                validate_tool_results=False,  # The model reads a result whatever its shape.
            )
            return await stack.enter_async_context(client)

        if self._config.url:
            return await greet(self._http(), "auto")
        # The SDK would try the newest protocol first, and many older programs hang or exit at that
        # greeting. A program that knows only the newest answers the older one with an error.
        read, write = await stack.enter_async_context(self._stdio())
        try:
            client = await greet(nullcontext((read.clone(), write.clone())), "legacy")
        except* MCPError:
            client = await greet(nullcontext((read, write)), "auto")
        return client

    async def _answer(self, client: Client, request: ListTools | CallTool) -> None:
        try:
            if isinstance(request, ListTools):
                answer = Answer(request.id, tools=await _list_tools(client))
            else:
                result = await client.call_tool(request.name, request.arguments)
                answer = Answer(request.id, result=tool_result(result, request.most_characters))
        except Exception as error:
            answer = Answer(request.id, problem=self._program.redacted(self._cause(error)))
        self._write(answer)

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        parameters = _parameters(self._config, self._environment)
        if sys.platform == "win32":  # Or the program would load the frozen app's libraries.
            import ctypes

            ctypes.windll.kernel32.SetDllDirectoryW(None)
        async with stdio_client(parameters, self._program.error_pipe) as streams:
            self._program.note_start()
            yield streams

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        url = self._config.url
        make_client = partial(
            httpx2.AsyncClient,
            headers=self._config.headers,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            event_hooks={"response": [self._note_status]},
            trust_env=not self._config.on_this_computer,  # A proxy cannot reach this computer.
        )
        http = with_proxies(make_client, "it")
        if urlsplit(url).path.rstrip("/").endswith("/sse"):  # The transport before Streamable HTTP.
            async with sse_client(url, httpx_client_factory=lambda *_, **__: http) as streams:
                yield streams
        else:
            async with (
                http,
                streamable_http_client(
                    url,
                    http_client=http,
                    max_sse_event_size=MOST_EVENT_BYTES,
                    keep_open_on_network_error=True,
                ) as streams,
            ):
                yield streams

    async def _note_status(self, response: httpx2.Response) -> None:
        status = f"HTTP {response.status_code} {response.reason_phrase}".strip()
        if response.status_code in (401, 403):
            self._refusal = f"it answered {status}. Give it a valid key in an Authorization header"
        elif response.status_code == 404:
            self._refusal = f"it answered {status}. Check the URL, which often ends in /mcp"
        elif response.request.method == "POST":
            self._refusal = f"it answered {status}" if response.status_code > 400 else ""

    async def _note_stray_output(self, message: object) -> None:
        """Show a line of standard output that is not a message, as it may say what is wrong."""
        if isinstance(message, pydantic.ValidationError):
            self._program.add_output(f"{str(message.errors()[0]['input'])[:2000]}\n")
            await asyncio.sleep(0.001)  # Slows a flood, which would otherwise take a whole core.

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ConnectionClosedError):
            if not self._config.url:
                return self._program.why_it_exited()
            error = error.__cause__ or error
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
            return f"no connection could be made ({str(error) or 'it timed out'})"
        if isinstance(error, pydantic.ValidationError):
            first = error.errors()[0]
            return (
                f"its answer is not valid MCP ({'.'.join(map(str, first['loc']))}: {first['msg']})"
            )
        return self._refusal or str(error)[:2000] or type(error).__name__


async def _list_tools(client: Client) -> tuple[ListedTool, ...]:
    if client.server_capabilities.tools is None:
        return ()
    tools: dict[str, ListedTool] = {}
    cursor = None
    for _ in range(MOST_TOOLS):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: listed_tool(tool) for tool in page.tools}
        if len(tools) > MOST_TOOLS:
            break
        if not (cursor := page.next_cursor):
            return tuple(tools.values())
    raise InglenookError(f"it lists more than {MOST_TOOLS} tools")


def _parameters(config: ServerConfig, environment: dict[str, str]) -> StdioServerParameters:
    folder = Path(config.cwd or "~").expanduser()
    if not folder.is_dir():
        raise InglenookError(f"its folder, {folder}, does not exist")
    command = _find_program(config.command, folder, environment["PATH"])
    args = [str(Path.home()) + a[1:] if f"{a}/".startswith("~/") else a for a in config.args]
    return StdioServerParameters(command=command, args=args, env=environment, cwd=folder)


def _find_program(command: str, folder: Path, search_path: str) -> str:
    program = Path(command).expanduser()
    if found := shutil.which(
        folder / program if program.name != command else command, path=search_path
    ):
        return str(found)
    makers = {"npx": "Node.js", "node": "Node.js", "uvx": "uv", "uv": "uv", "docker": "Docker"}
    raise InglenookError(
        f"no program named {command} was found. "
        f"Install {makers.get(command, 'it')}, or give the program's full path"
    )
