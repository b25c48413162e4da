"""Layers on a device give the CPU's reply. RPC devices always run; a GPU runs if there is one."""

import json
import logging
import select
import socket
import socketserver
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

from inglenook_engine import Connector, LoadOptions, Request, Sampling, Turn, UnavailableError
from inglenook_engine.batching.model import Chunk
from inglenook_engine.llama.allocation import Allocation
from inglenook_engine.llama.devices import find_devices
from inglenook_engine.llama.loader import LlamaLoader
from tests.support.rpc_server import rpc_server
from tests.support.stepping import Stepper
from tests.support.tiny_models import tiny_model

CASE = json.loads((Path(__file__).parents[1] / "reference/smollm2-135m.json").read_bytes())[
    "cases"
][0]
QUESTION = Request(
    messages=tuple(Turn(**turn) for turn in CASE["messages"]),
    sampling=Sampling(temperature=0, max_tokens=24),
)


async def reply_with(path, options):
    async with Connector.for_file(path, options, helper_process=True) as connector:
        reply = await (await connector.submit(QUESTION)).result()
        return reply.text, await connector.describe()


@pytest.fixture(params=["rpc", pytest.param("gpu", marks=pytest.mark.gpu)])
def on_device(request):
    if request.param == "rpc":
        with rpc_server() as (address, _):
            yield LoadOptions(context=512, rpc_servers=(address,), devices=("RPC0",))
    elif gpus := list(find_devices())[1:]:
        yield LoadOptions(context=512, devices=(gpus[0].name,))
    else:
        pytest.skip("this engine sees no GPU")


@pytest.mark.parametrize(("asked", "offloaded"), [(0, 0), (15, 15), (None, 31)])
async def test_none_some_or_all_layers(real_model_f32, on_device, asked, offloaded, caplog):
    caplog.set_level(logging.INFO, "inglenook")
    text, info = await reply_with(real_model_f32, replace(on_device, gpu_layers=asked))
    assert text == CASE["greedy_text"]
    assert (info.gpu_layers, info.layers, len(info.devices)) == (offloaded, 31, bool(offloaded))
    if offloaded:
        assert f"offloaded {offloaded}/31 layers" in caplog.text


async def test_experts_can_stay_on_the_cpu(on_device, tmp_path):
    tiny_model(path := tmp_path / "experts.gguf", "qwen3moe")
    _, whole = await reply_with(path, on_device)
    text, split = await reply_with(path, replace(on_device, experts_on_cpu=True))
    assert text[:8] == (await reply_with(path, LoadOptions(devices=())))[0][:8]
    assert split.memory[split.devices[0].name] < whole.memory[whole.devices[0].name]


@contextmanager
def overheard(address):
    """Relay connections to `address`. Yield the relay's address, and who has spoken."""
    host, _, port = address.partition(":")
    speakers = []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((host, int(port))) as server, suppress(OSError):
                routes = {self.request: ("engine", server), server: ("server", self.request)}
                while True:
                    for source in select.select(routes, [], [])[0]:
                        if not (data := source.recv(2**16)):
                            return
                        speaker, target = routes[source]
                        speakers.append(speaker)
                        target.sendall(data)

    with socketserver.ThreadingTCPServer((host, 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"{host}:{relay.server_address[1]}", speakers
        finally:
            relay.shutdown()


def test_a_chunk_of_a_prompt_ends_only_when_its_rpc_server_has_computed_it(tmp_path):
    """Otherwise a whole prompt would queue up on the server, and Stop would wait for all of it.

    The server works in order, so it has finished once it has answered the engine's last words.
    """
    tiny_model(path := tmp_path / "tiny.gguf")
    with rpc_server() as (server, _), overheard(server) as (address, speakers):
        options = LoadOptions(context=1024, rpc_servers=(address,))
        with Stepper(LlamaLoader(path, options), threads=1) as engine:
            assert address in [device.description for device in engine.model.info.devices]
            speakers.clear()
            engine.model.decode([Chunk(0, 0, [65] * 512, 0)])
            assert speakers[-1:] == ["server"]


async def test_a_server_that_does_not_answer_is_named(tmp_path):
    tiny_model(path := tmp_path / "tiny.gguf")
    with rpc_server() as (address, _):
        pass
    with pytest.raises(UnavailableError, match=f"{address} does not answer"):
        await reply_with(path, LoadOptions(rpc_servers=(address,)))


def test_a_load_that_runs_out_of_memory_is_tried_again_with_less(tmp_path, monkeypatch):
    resource = pytest.importorskip("resource")
    tiny_model(path := tmp_path / "tiny.gguf", context=8192)
    usual = Allocation._context_parameters

    def greedy_for_memory(allocation):
        """Above 4,096 tokens, ask llama.cpp for more than this process may have."""
        parameters = usual(allocation)
        if parameters.n_ctx > 4096:
            parameters.n_ctx = 2**22
        return parameters

    monkeypatch.setattr(Allocation, "_context_parameters", greedy_for_memory)
    with ExitStack() as stack:
        find_devices()
        limits = resource.getrlimit(resource.RLIMIT_AS)
        stack.callback(resource.setrlimit, resource.RLIMIT_AS, limits)
        room = psutil.Process().memory_info().vms + 2**29
        resource.setrlimit(resource.RLIMIT_AS, (room, limits[1]))
        engine = stack.enter_context(Stepper(LlamaLoader(path, LoadOptions(devices=())), threads=1))
        assert engine.engine.info.allocated_context == 4096
        assert "Memory ran out" in engine.engine.info.notes[0]
        with pytest.raises(UnavailableError, match="does not fit in memory"):
            LlamaLoader(path, LoadOptions(devices=(), context=8192))(lambda _: True)
