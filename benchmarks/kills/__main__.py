"""Kill the app at random moments in its work, and check that nothing saved is lost. Linux only.

python -m benchmarks.kills                               1,000 kills
python -m benchmarks.kills --kills 50 --only summary     one kind of work

docs/internals/storage.md describes the method. The exit status is 1 if any check fails.
"""

import argparse
import gc
import importlib
import itertools
import multiprocessing
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.kills import samples, work
from benchmarks.kills.history import History
from benchmarks.kills.killing import PATIENCE, run_and_kill

KINDS = {
    # The work, and its share of the kills in percent. Starting a helper process takes most time.
    "reply": (work.reply, 16),
    "reply-in-helper": (work.reply_in_helper, 2),
    "queue": (work.queue, 5),
    "deletion": (work.deletion, 4),
    "tool-calls": (work.tool_calls, 10),
    "tool-server-start": (work.tool_server, 2),
    "summary": (work.summary, 11),
    "import": (work.import_command, 8),
    "import-in-window": (work.import_in_window, 2),
    "backup": (work.backup_command, 9),
    "backup-in-window": (work.backup_in_window, 2),
    "restore": (work.restore_command, 6),
    "migration": (work.open_history, 11),
    "first-start": (work.open_history, 4),
    "recovery": (work.open_history, 8),
}
LEAVE_WORK_TO_RECOVER = "reply", "deletion", "tool-calls", "summary", "import", "restore"
KILLS_FOR_EACH_HISTORY = 25
FIRST_USED_LATER = """
    jinja2.sandbox markdown_it numpy rich.progress structlog inglenook.documents.index
    inglenook.images.decoding inglenook.images.scaling inglenook.transfer.backup.preferences
"""
"""Modules that the app imports on first use. Importing them before the fork spares every life."""


def plan(kinds, kills, chance):
    """The kinds in a random order: each twice, and the rest by their shares."""
    order = (kinds * 2)[:kills]
    order += chance.choices(kinds, [KINDS[kind][1] for kind in kinds], k=kills - len(order))
    recoveries, order = order.count("recovery"), [kind for kind in order if kind != "recovery"]
    chance.shuffle(order)
    for _ in range(recoveries):
        places = [at for at, kind in enumerate(order, 1) if kind in LEAVE_WORK_TO_RECOVER]
        order.insert(chance.choice(places or [0]), "recovery")
    return order


def run_lane(scratch, kinds, seed, kills):
    """Returns counts, by kind and column."""
    folder, chance = Path(tempfile.mkdtemp(dir=scratch)), random.Random(seed)
    counts, spans, histories, numbers = Counter(), {}, {}, itertools.count()
    for number, kind in enumerate(plan(kinds, kills, chance)):
        name = kind if kind in ("migration", "first-start") else "long-lived"
        history, lives = histories.get(name, (None, 0))
        if not history or _is_spent(history, kind, lives):
            if history:
                shutil.rmtree(history.folder)
            history, lives = History(folder / str(next(numbers)), kind != "first-start"), 0
        histories[name] = history, lives + 1
        _prepare(history, kind, folder, chance)

        # The first of a kind runs to its end, which measures it. The span then creeps up until a
        # kill comes too late again, so that the last moments of the work are reached as well.
        share, began, span = chance.random(), time.monotonic(), spans.get(kind)
        after, is_full_length = share * span if span else PATIENCE, not history.repeating
        kill = run_and_kill(KINDS[kind][0], history, random.Random(chance.random()), after)
        finished = kill.finished_in is not None
        if finished and is_full_length:
            spans[kind] = ((span or kill.finished_in) + kill.finished_in) / 2
        elif span and not finished:
            spans[kind] *= 1.03
        faults = kill.faults + history.faults(finished, backing_up=kind.startswith("backup"))

        counts[kind, "After" if finished else "Inside"] += 1
        counts[kind, "Faults"] += bool(faults)
        counts[kind, "Seconds"] += time.monotonic() - began
        counts.update({("met", what): count for what, count in history.met.items()})
        for fault in list(dict.fromkeys(faults))[:5]:
            print(f"Kill {number} of lane {seed}, {kind}: {fault}", flush=True)
        if faults:  # Its folder stays for a look, and its fault is not counted again.
            del histories[name]
            print(f"  See {history.folder}", flush=True)
    return counts


def _is_spent(history, kind, lives):
    if kind == "migration":
        return history.format != 1
    return kind == "first-start" or (lives >= KILLS_FOR_EACH_HISTORY and kind != "recovery")


def _prepare(history, kind, folder, chance):
    if kind.startswith("import"):
        history.prepare_import(samples.export, folder)
    elif kind == "restore":
        history.prepare_import(samples.backup, folder)
    elif kind.startswith("backup"):
        history.prepare_backup(samples.backup(folder, 1).path if chance.random() < 0.7 else None)


def print_table(kinds, counts):
    columns = "Inside", "After", "Faults", "Seconds"
    rows = {kind: [counts[kind, column] for column in columns] for kind in kinds}
    rows["all"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    print("| Work | Kills | Inside the work | Just after it | With a fault | Seconds |")
    print("|---|---|---|---|---|---|")
    for kind, (inside, after, faults, seconds) in rows.items():
        print(f"| {kind} | {inside + after} | {inside} | {after} | {faults} | {seconds:.0f} |")
    met = (f"{what} ({count:,})" for (row, what), count in counts.items() if row == "met")
    print(f"\nChecked along the way: {', '.join(met) or 'no cut work'}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lanes", type=int, default=2, help="how many apps run at once")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=list(KINDS))
    options = parser.parse_args()
    os.environ.update(QT_QPA_PLATFORM="offscreen", INGLENOOK_OTHER_APPS="0")
    os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"
    for module in FIRST_USED_LATER.split():
        importlib.import_module(module)
    gc.freeze()

    scratch, lanes = tempfile.mkdtemp(prefix="kills-"), range(options.lanes)
    seeds = [f"{options.seed}.{lane}" for lane in lanes]
    kills = [len(range(lane, options.kills, options.lanes)) for lane in lanes]
    with ProcessPoolExecutor(options.lanes, multiprocessing.get_context("fork")) as pool:
        counts = sum(pool.map(partial(run_lane, scratch, options.only), seeds, kills), Counter())
    print_table(options.only, counts)
    if any(counts[kind, "Faults"] for kind in options.only):
        sys.exit(1)
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
