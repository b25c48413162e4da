"""Launch with many projects, moving many chats, and the first token of a project's second chat.

python -m benchmarks.projects MODEL.gguf [CHECKOUT]      needs a display, as benchmarks.launch does

Launch is timed with 10,000 chats in 100 projects, and with the same chats in none. CHECKOUT is the
source of an earlier release, which is then timed on those chats too.
"""

import asyncio
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.history import Prose, folders_at
from benchmarks.launch import ANNOUNCE
from benchmarks.streaming import opened_window, run_in_new_home
from inglenook.chats.project import Project
from inglenook.chats.records import ChatSettings
from inglenook.chats.store import project_rows
from inglenook.chats.store.database import history_path, open_database, transaction
from inglenook.documents.records import Attachment, document_id
from inglenook_engine.requests import Request, Sampling, Turn

CHATS, PROJECTS, FILES_EACH, MOVED, FILE_TOKENS = 10_000, 100, 10, 1000, 2000
LAUNCHES, MOVES = 7, 3
STAGES = "takes typing", "is complete"
HERE = Path(__file__).parent.parent
QUESTIONS = "Which word comes first in the notes?", "How long are the notes?"


def python_in(checkout, *arguments, home=""):
    """Start Python on the source in `checkout`."""
    source = os.pathsep.join(str(checkout / part) for part in ("app", "engine", "resources"))
    environment = os.environ | {"PYTHONPATH": source, "INGLENOOK_HOME": str(home)}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, *arguments]
    return subprocess.Popen(
        command, cwd=checkout, env=environment, stdout=subprocess.PIPE, text=True
    )


def output_of(checkout, *arguments, home=""):
    with python_in(checkout, *arguments, home=home) as process:
        output = process.stdout.read()
    if process.returncode:
        sys.exit(f"{' '.join(arguments)} failed in {checkout}.")
    return output


def file_in_projects(home, count):
    """Bring a history up to date, and spread its chats over `count` projects."""
    prose = Prose(1)
    with closing(open_database(history_path(folders_at(home)))) as db, transaction(db):
        for number in range(count):
            texts = {document_id(text): text for text in map(prose.sentence, [400] * FILES_EACH)}
            files = tuple(
                Attachment(document=key, name=f"{key[:6]}.txt", characters=len(text), tokens=600)
                for key, text in texts.items()
            )
            settings = ChatSettings(system_prompt=prose.sentence(100))
            name = f"Project {number}"
            project = Project(id=name, name=name, created=0, settings=settings, files=files)
            project_rows.save(db, project)
            project_rows.save_texts(db, name, texts)
        if count:
            db.execute("UPDATE chats SET project = 'Project ' || (key % ?)", (count,))


def seconds_to_launch(checkout, program, home):
    """Until the window takes typing, and until it is complete. A line of output announces each."""
    started, seconds = time.perf_counter(), []
    with python_in(checkout, "-c", ANNOUNCE + program, home=home) as process:
        for _ in STAGES:
            if not process.stdout.readline():
                sys.exit("The window did not open.")
            seconds.append(time.perf_counter() - started)
        process.kill()
    return seconds


def time_launches(folder, release):
    filled = folder / "filled"
    output_of(release or HERE, "-m", "benchmarks.history", "--fill", str(CHATS), "2", home=filled)
    cases = {"in none": (HERE, folder / "none"), "in projects": (HERE, folder / "projects")}
    for (_, home), count in zip(cases.values(), (0, PROJECTS), strict=True):
        shutil.copytree(filled, home)
        file_in_projects(home, count)
    if release:
        cases["in the release"] = release, filled
    program = "from benchmarks.launch import INGLENOOK; print(INGLENOOK)"
    programs = {each: output_of(each, "-c", program) for each in (HERE, release) if each}
    # Taken in turns, so that all meet the same machine. The first round caches the bytecode.
    rounds = [
        [seconds_to_launch(source, programs[source], home) for source, home in cases.values()]
        for _ in range(LAUNCHES + 1)
    ][1:]
    for stage, words in enumerate(STAGES):
        medians = {
            name: statistics.median(launch[stage] for launch in launches)
            for name, launches in zip(cases, zip(*rounds, strict=True), strict=True)
        }
        ours = medians.pop("in projects")
        print(f"launch until it {words}, {CHATS:,} chats in {PROJECTS} projects: {ours:.3f} s")
        for name, base in medians.items():
            print(f"  over the same chats {name} ({base:.3f} s): {ours / base:.2f}  (target 1.1)")


async def longest_freeze(act, chats):
    """The longest that the event loop stands still, from `act` until it is drawn and saved."""

    async def work():
        act()
        await asyncio.sleep(0.1)
        await chats.save()

    task, longest, last = asyncio.ensure_future(work()), 0, time.perf_counter()
    while not task.done():
        await asyncio.sleep(0.001)
        longest, last = max(longest, time.perf_counter() - last), time.perf_counter()
    await task
    return longest


async def time_moves(window):
    chats, view = window.shell.services.chats, window.side.sidebar.chats
    await chats.workspace.tasks.wait()
    chats.move([chat.id for chat in chats.all.value[:MOVED]], None)
    await chats.save()
    view.chats.fold("Project 0", True)
    filing, freezes = window.chats.filing, {"selecting": [], "moving": [], "undoing": []}
    acts = (
        view.selectAll,
        lambda: filing.move([chat.id for chat in view.picked], "Project 0"),
        filing.undo,
    )
    for _ in range(MOVES):
        counts = []
        for act, times in zip(acts, freezes.values(), strict=True):
            times.append(await longest_freeze(act, chats))
            counts.append(sum(not chat.project for chat in chats.all.value))
        assert counts == [MOVED, 0, MOVED]
    for name, times in freezes.items():
        print(f"{name} {MOVED:,} chats, longest freeze: {max(times):.3f} s  (target 0.1)")


async def time_first_tokens(window, folder):
    services, model = window.shell.services, window.panes.active.conversation.model
    services.settings.change(read_ahead=False)
    async with services.models.use(model) as connector:
        prose, text = Prose(2), ""
        while await connector.count_tokens(Request(messages=(Turn("user", text),))) < FILE_TOKENS:
            text += prose.sentence(14) + "\n"
    (notes := folder / "notes.txt").write_text(text, encoding="utf-8")
    project = services.projects.create("Notes").id
    services.projects.set_settings(project, ChatSettings(sampling=Sampling(max_tokens=1)))
    services.projects.files(project).add([notes])
    await services.projects.files(project).finished()
    waits = []
    for question in QUESTIONS:
        window.chats.new(project=project)
        chat, started = window.panes.active.conversation, time.perf_counter()
        await chat.send(question)
        await chat.finished()
        waits.append(time.perf_counter() - started)
        if problem := chat.branch[-1].problem:
            sys.exit(problem.message)
        report = chat.branch[-1].report
        print(
            f"Send to first token: {waits[-1]:.2f} s, with {report.cached_tokens:,} of "
            f"{report.prompt_tokens:,} tokens cached, files read: {report.coverage.way}"
        )
    print(f"second chat over first: {waits[1] / waits[0]:.3f}  (target 0.1)")


async def in_the_window(app, model, folder):
    shutil.copytree(folder / "projects", os.environ["INGLENOOK_HOME"], dirs_exist_ok=True)
    async with opened_window(app, model) as window:
        await time_moves(window)
        await time_first_tokens(window, folder)


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        time_launches(Path(folder), Path(sys.argv[2]).resolve() if sys.argv[2:] else None)
        run_in_new_home(in_the_window, sys.argv[1], Path(folder))


if __name__ == "__main__":
    main()
