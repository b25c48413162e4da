"""The installer's size, and the bundle's launch time and speed beside the source install's.

python run.py package && python -m benchmarks.bundle

The source install is the one that runs this, with its engine built for this CPU. Linux only.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "packaging"))

from inglenook_build import desktop
from inglenook_build.driver import STORY, App
from inglenook_build.models import small_model
from inglenook_build.places import BUILD, DIST, program

TOKENS = 256


def launch_seconds(app, screen):
    """From the command to a visible window."""
    start = time.monotonic()
    env = {"DISPLAY": screen.display, "QT_QPA_PLATFORM": "xcb"}
    with desktop.running(app.start(env=env)):
        desktop.wait_for("the window", lambda: screen.find("Inglenook$"), every=0.01)
        return time.monotonic() - start


def question(model):
    return ("ask", STORY, "--model", model, "--temperature=0", f"--max-tokens={TOKENS}")


def writing_seconds(app, model):
    """From the first text of a reply to its last."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with app.start(*question(model), env={}, **streams) as asking:
        pieces = iter(lambda: os.read(asking.stdout.fileno(), 4096), b"")
        # The closing line break comes only once the model has been freed.
        times = [time.monotonic() for piece in pieces if piece.strip()]
    return times[-1] - times[0]


def compare(title, target, source, frozen, measure, pairs):
    """The two take turns to go first, after one run each to warm the disk cache."""
    measure(source), measure(frozen)
    runs = [
        {app: measure(app) for app in (source, frozen)[:: 1 if pair % 2 else -1]}
        for pair in range(pairs)
    ]
    ratios = sorted(run[frozen] / run[source] for run in runs)
    ours, theirs = (statistics.median(run[app] for run in runs) for app in (frozen, source))
    print(
        f"{title}: {ours:.2f} frozen, {theirs:.2f} from source, ratio "
        f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}); target {target}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=BUILD / "release/inglenook/inglenook")
    parser.add_argument("--model", type=Path, help="SmolLM2-135M at Q8_0 by default")
    parser.add_argument("--pairs", type=int, default=7)
    options = parser.parse_args()
    if not options.program.exists():
        parser.error(f"{options.program} is missing. Run: python run.py package")
    for path in sorted(DIST.glob("inglenook*")):
        target = "; target at most 100 MB" if path.suffix == ".deb" else ""
        print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB{target}")

    with TemporaryDirectory() as scratch, desktop.screen() as screen:
        source = App(program(Path(sys.prefix), "inglenook"), Path(scratch, "source"))
        frozen = App(options.program, Path(scratch, "frozen"))
        apps = (source, frozen)
        model = options.model or small_model(frozen)
        print("CPU variants:", *(app.json("doctor")["cpu_variant"] for app in apps))
        tokens = {app: app.json(*question(model))["completion_tokens"] for app in apps}

        def launch(app):
            return launch_seconds(app, screen)

        def speed(app):
            return (tokens[app] - 1) / writing_seconds(app, model)

        compare("Seconds to launch", "at most 1.3", *apps, launch, options.pairs)
        compare("Tokens a second", "at least 0.95", *apps, speed, options.pairs)


if __name__ == "__main__":
    main()
