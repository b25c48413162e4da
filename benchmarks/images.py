"""Times questions about an image beside llama-server, with SmolVLM, and prints a Markdown table."""

import argparse
import base64
import io
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from PIL import Image, ImageDraw

from benchmarks.peers.on_cpu import in_turns
from benchmarks.peers.report import figure, markdown
from benchmarks.peers.servers import Inglenook, LlamaServer
from inglenook_engine.weights.convert import projector_of
from tests.support.real_models import SEEING, cached_model

# Each row's label, and the target for our time divided by llama-server's.
ROWS = {
    "first": ("The first answer", 1.1),
    "second": ("A second question", 1.0),
    "restart": ("The same chat after a restart", 0.2),
}


def sign(number):
    """A message's part that shows a number. Each round has its own, so that no cache helps."""
    picture = Image.new("RGB", (512, 512), "white")
    ImageDraw.Draw(picture).text((256, 256), str(number), "black", anchor="mm", font_size=240)
    picture.save(file := io.BytesIO(), "PNG")
    url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def work(server, rounds):
    """Yield each row's seconds to the first token. The other server takes a turn at each yield."""
    for number in range(42, 42 + rounds):
        chat = [[sign(number), {"type": "text", "text": "What number is on the sign?"}]]
        for row, following in zip(ROWS, ("What colour is it?", "Is it large?", ""), strict=True):
            if row == "restart":
                server.restart()
            timing = server.chat(chat, 16, temperature=0)
            chat += [timing.text, following]
            yield row, timing


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.images", description=__doc__)
    add = parser.add_argument
    add("--llama-server", type=Path, required=True, metavar="PROGRAM")
    add("--model", type=Path, metavar="FILE", help="with mmproj-FILE beside it")
    add("--image-tokens", type=int, default=64, help="64 gives two tiles, and 256 five")
    add("--rounds", type=int, default=4)
    arguments = parser.parse_args()
    model = (arguments.model or cached_model(SEEING, "Q8_0")).resolve()
    projector, tokens = projector_of(model), arguments.image_tokens
    load = {"projector": str(projector), "image_tokens": tokens}
    flags = "--mmproj", projector, "--image-max-tokens", tokens
    seconds = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Inglenook(
            None, model, Path(scratch, "ours"), settings={"models": {model.stem: {"load": load}}}
        ) as ours,
        LlamaServer(arguments.llama_server, model, Path(scratch, "peer"), *flags) as peer,
    ):
        works = {"ours": work(ours, arguments.rounds), "peer": work(peer, arguments.rounds)}
        for name, (row, timing) in in_turns(works):
            seconds[name, row].append(timing.first_token)
            about = f"{timing.prompt_tokens} tokens, {timing.text!r}"
            print(f"{row:8}{timing.first_token:8.3f}  {name}: {about}", file=sys.stderr, flush=True)
    lines = [["First token of, s", "Ours", "llama-server", "Ratio", "Target"]]
    for row, (words, target) in ROWS.items():
        samples = seconds["ours", row], seconds["peer", row]
        one, other = map(fmean, samples)
        pairs = [a / b for a, b in zip(*samples, strict=True)]
        ratio = f"{one / other:.2f} ({min(pairs):.2f} to {max(pairs):.2f})"
        miss = "" if one / other <= target else " **missed**"
        lines.append([words, figure(one), figure(other), ratio, f"≤ {target}{miss}"])
    print(markdown(lines))


if __name__ == "__main__":
    main()
