"""An agent's ten steps, on `inglenook serve` and on llama-server: total time, and tokens read.

Run: python -m benchmarks.agent --llama-server PROGRAM [--model FILE] [--rounds N]

Each step sends the whole history, which opens with 3,000 tokens, and a short side request comes
between steps. Results go as plain turns, since llama-server leaves tools out of the prompt if the
template has none, and the two would not read the same. The servers take turns at each step.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.peers.on_cpu import in_turns
from benchmarks.peers.servers import Inglenook, LlamaServer
from benchmarks.peers.work import notes
from tests.support.real_models import SMALL, cached_model

STEPS, SYSTEM_TOKENS, RESULT_TOKENS, SIDE_TOKENS = 10, 3000, 100, 30


def ask(server, messages, most):
    body = {"model": server.model_name, "messages": messages, "max_tokens": most, "temperature": 0}
    began = time.monotonic()
    reply = json.loads(server.call("POST", "/v1/chat/completions", body))
    seconds, usage = time.monotonic() - began, reply["usage"]
    read = usage["prompt_tokens"] - usage["prompt_tokens_details"]["cached_tokens"]
    costs = Counter(seconds=seconds, read=read, written=usage["completion_tokens"])
    return reply["choices"][0]["message"]["content"], usage, costs


def steps(server, seed):
    """Yield the costs of each step with its side request."""
    history, known = [{"role": "system", "content": notes(seed, SYSTEM_TOKENS)}], 0
    for step in range(1, STEPS + 1):
        history.append({"role": "user", "content": notes(seed + step, RESULT_TOKENS)})
        text, usage, costs = ask(server, history, 24)
        history.append({"role": "assistant", "content": text})
        costs["new"], known = usage["prompt_tokens"] - known, usage["total_tokens"]
        if step < STEPS:
            side = [{"role": "user", "content": notes(seed + 50 + step, SIDE_TOKENS)}]
            _, usage, side_costs = ask(server, side, 4)
            costs.update(side_costs, new=usage["prompt_tokens"])
        yield costs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-server", type=Path, required=True, metavar="PROGRAM")
    parser.add_argument("--model", type=Path, metavar="FILE", help="SmolLM2-135M by default")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    model = (arguments.model or cached_model(SMALL, "Q8_0")).resolve()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Inglenook(None, model, Path(scratch, "ours")) as ours,
        LlamaServer(arguments.llama_server, model, Path(scratch, "peer")) as peer,
    ):
        servers = {"Inglenook": ours, "llama-server": peer}
        totals = {name: Counter() for name in servers}
        for seed in range(0, 100 * arguments.rounds, 100):
            for name, costs in in_turns({n: steps(each, seed) for n, each in servers.items()}):
                totals[name].update(costs)
    for name, total in totals.items():
        print(
            f"{name}: {total['seconds'] / arguments.rounds:.1f} s a round; read {total['read']:,} "
            f"tokens, {total['read'] / total['new']:.3f} of the new; wrote {total['written']:,}"
        )
    ratio = totals["Inglenook"]["seconds"] / totals["llama-server"]["seconds"]
    print(f"Time over llama-server's: {ratio:.2f}")


if __name__ == "__main__":
    main()
