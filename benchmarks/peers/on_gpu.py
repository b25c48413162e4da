"""Compares reading, writing, Stop and memory on a GPU, with the model fully and partly on it."""

import shutil
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPException
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from statistics import harmonic_mean

import psutil

from benchmarks.peers import random_models, report, work
from benchmarks.peers.servers import Inglenook, LlamaServer
from tests.support.rpc_server import rpc_server

SECONDS = 7.5 * 60
"""Work stops then, which leaves time to clean up within 8 minutes."""
KINDS = {"llama": "Dense", "gemma3": "Sliding window", "qwen3moe": "Experts"}
COLUMNS = ["Reading, tok/s", "Writing, tok/s", "Stop, s", "GPU, MiB", "Resident, MiB"]
_BESIDE_WEIGHTS = 2 * 2**30
"""Room on the GPU for the KV cache and the compute buffers."""


class LocalGpus:
    rpc_servers = ()

    def __init__(self):
        if not (gpus := _in_new_process(_gpus)):
            sys.exit("The engine finds no GPU. `inglenook doctor` may say why.")
        self.description = ", ".join(f"{gpu.description} ({gpu.total >> 20} MiB)" for gpu in gpus)
        self.free = sum(gpu.free for gpu in gpus)

    def used_mib(self):
        return (self.free - sum(gpu.free for gpu in _in_new_process(_gpus))) / 2**20


class StandIn:
    description = "this CPU, as an RPC device"

    def __init__(self, address, process):
        self.rpc_servers, self._process = (address,), psutil.Process(process.pid)
        self.free = psutil.virtual_memory().available
        self._idle = self._process.memory_info().rss

    def used_mib(self):
        return (self._process.memory_info().rss - self._idle) / 2**20


def compare(program, stand_in):
    deadline = time.monotonic() + SECONDS
    rows, left_out = [["Model", "On the GPU", *COLUMNS]], []
    with ExitStack() as stack:
        device = StandIn(*stack.enter_context(rpc_server())) if stand_in else LocalGpus()
        for architecture, kind in KINDS.items():
            sizes = random_models.SMALL if stand_in else random_models.FULL_SIZE[architecture]
            size = random_models.file_bytes(architecture, sizes)
            # The system's temporary folder may be in memory, which the model needs.
            with tempfile.TemporaryDirectory(prefix="random-weights-", dir=".") as scratch:
                model = Path(scratch, f"{architecture}.gguf").resolve()
                if shutil.disk_usage(scratch).free < size + 2**30:
                    left_out.append(f"{kind}: the disk has no room for {size / 1e9:.0f} GB.")
                    continue
                with closing(random_models.write(model, architecture, sizes)) as tensors:
                    if any(time.monotonic() > deadline for _ in tensors):
                        left_out.append(f"{kind}: time ran out.")
                        continue
                for placement, load in _placements(architecture, sizes, size, device).items():
                    try:
                        if not load:
                            raise RuntimeError("it does not fit")
                        cells = _compare_placed(program, model, load, device, deadline)
                        rows.append([f"{kind}, {size / 1e9:.2g} GB", placement, *cells])
                        print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
                    except (AssertionError, HTTPException, LookupError, OSError, RuntimeError) as e:
                        cause = "time ran out" if time.monotonic() > deadline else str(e)[-400:]
                        left_out.append(f"{kind}, {placement.lower()}: {cause}.")
    heading = f"On {device.description}. Each cell is ours / llama-server's (the ratio)."
    notes = [f"Left out. {line}" for line in left_out]
    return "\n\n".join([heading, report.markdown(rows), *notes])


def _placements(architecture, sizes, size, device):
    """By its label, each placement's load options, or None if the GPU is too small for it."""
    layers, room = sizes.layers + 1, device.free - _BESIDE_WEIGHTS
    whole = {"gpu_layers": layers, "experts_on_cpu": False}
    placements = {"All": whole if size < room else None}
    if architecture == "qwen3moe":
        return placements | {"All but the experts": whole | {"experts_on_cpu": True}}
    some = max(1, int(layers * min(2 / 3, room / size)))
    return placements | {f"{some} of {layers} layers": {"gpu_layers": some}}


def _compare_placed(program, model, load, device, deadline):
    settings = {
        "models": {model.stem: {"load": load}},
        "rpc_servers": device.rpc_servers,
        "engine": {"speculate": False},  # Random weights may loop, which drafts would flatter.
        "disk_cache_gb": 0,
    }
    flags = ["-ngl", load["gpu_layers"], *["--cpu-moe"] * load.get("experts_on_cpu", 0)]
    flags += ["--rpc", *device.rpc_servers] if device.rpc_servers else []
    with tempfile.TemporaryDirectory(dir=model.parent) as scratch:
        ours = Inglenook(None, model, Path(scratch, "ours").resolve(), settings=settings)
        peer = LlamaServer(program, model, Path(scratch, "peer").resolve(), *flags)
        # One at a time, since the GPU may not hold both.
        figures = _measure(ours, device, deadline)
        log = (ours.folder / "logs/inglenook.log").read_text("utf-8")
        offloaded = log.rpartition("offloaded ")[2].partition("/")[0]
        assert offloaded == str(load["gpu_layers"]), "Inglenook loaded it with other layers"
        return [
            f"{report.figure(one)} / {report.figure(other)}"
            + (f" ({one / other:.2f})" if other > 0 else "")
            for one, other in zip(figures, _measure(peer, device, deadline), strict=True)
        ]


def _measure(server, device, deadline):
    """A figure for each of COLUMNS."""
    assert time.monotonic() < deadline
    watchdog = threading.Timer(deadline - time.monotonic(), lambda: server.process.kill())
    watchdog.start()
    try:
        with server:
            prompts = [server.chat([_prompt(seed, 2000)], 1) for seed in (1, 2)]
            reading = harmonic_mean([each.prompt_tokens / each.first_token for each in prompts])
            writing = work.write_for(server, 4, count())
            with closing(server.ask([_prompt(3, 7000)], 256)):
                time.sleep(0.3)
            stop = server.chat(["Hello again."], 1).first_token
            return reading, writing, stop, device.used_mib(), server.resident_mib()
    finally:
        watchdog.cancel()


def _prompt(seed, tokens):
    return work.notes(seed, tokens)[:tokens]  # These models have a token for each byte.


def _gpus():
    from inglenook_engine.llama.devices import find_devices

    devices = list(find_devices())[1:]
    return [device for device in devices if device.kind == "gpu"] or devices


def _in_new_process(function):
    """This process must not hold the GPU, which would take some of its memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function).result()
