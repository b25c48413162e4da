"""Runs the servers by turns on trained models, one part of the table at a time."""

import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from benchmarks.peers import work
from benchmarks.peers.servers import Inglenook, LlamaServer, Ollama, SavedSlots
from inglenook_engine.cores import usable_cores

FEWER_THREADS = max(1, usable_cores() - 1)
DRAFT = "the draft model's path"
PARTS = {
    "one_reply": None,
    "busy": (f"`-t {FEWER_THREADS}`", LlamaServer, "-t", FEWER_THREADS),
    "drafts": ("`-md`", LlamaServer, "-md", DRAFT, "--spec-type", "draft-simple"),
    "four_replies": None,
    "long_chat": ("`-fa off`", LlamaServer, "-fa", "off"),
    "ten_turns": None,
    "rewrite": ("`--spec-default`", LlamaServer, "--spec-default"),
    "paste": None,
    "neighbours": ("`-b 32`", LlamaServer, "-b", 32, "-ub", 32),
    "restart": ("saved slots", SavedSlots),
}
"""By the name of its function in `work`, each part's tuned peer: a label, a kind and its flags."""


def measure(part, model, draft, arguments):
    """By contender and row, the samples. Each part has new servers, so it can be run alone."""
    results = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        folders = (Path(scratch, str(number)) for number in range(4))
        library = {"model_paths": [str(draft)]} if draft else {}
        servers = {
            "ours": Inglenook(None, model, next(folders), settings=library),
            "llama-server": LlamaServer(arguments.llama_server, model, next(folders)),
        }
        if PARTS[part] and not arguments.defaults_only:
            label, kind, *flags = PARTS[part]
            flags = [draft if flag is DRAFT else flag for flag in flags]
            servers[f"tuned {label}"] = kind(arguments.llama_server, model, next(folders), *flags)
        if arguments.ollama:
            servers["ollama"] = Ollama(arguments.ollama, model, next(folders))
        works = {
            name: getattr(work, part)(running.enter_context(server))
            for name, server in servers.items()
        }
        if part == "paste":
            works["ours"] = work.paste_read_ahead(servers["ours"])
        for name, (row, sample) in in_turns(works):
            if row:
                results[name][row].append(sample)
                print(f"{row:10}{sample:10.3f}  {name}", file=sys.stderr, flush=True)
    return results


def in_turns(works):
    """Advance each generator in turn, back and forth, so that drift in speed affects all alike."""
    names = list(works)
    while names:
        for name in names.copy():
            if step := next(works[name], None):
                yield name, step
            else:
                names.remove(name)
        names.reverse()
