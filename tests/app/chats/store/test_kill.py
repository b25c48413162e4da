import json
import random
import subprocess
import sys

import pytest

from inglenook.chats.store import chat_rows, message_rows
from inglenook.chats.store.recovery import mark_cut_replies
from tests.support.chat_until_killed import answer_to
from tests.support.sample_chats import database, database_path
from tests.support.scripted_app import add_scripted_models


def events_until_killed(victim, seconds):
    print(seconds, file=victim.stdin, flush=True)
    events = (json.loads(line) for line in victim.stdout if line.startswith("["))
    while (event := next(events))[0] != "ended":
        yield event
    assert event[1] == -9


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_twenty_kills_during_replies_lose_no_message(pytestconfig):
    add_scripted_models()
    chance, sent, finished, messages = random.Random(20), set(), {}, []
    command = [sys.executable, "-m", "tests.support.chat_until_killed"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, **pipes) as victim:
        for life in range(20):
            # Every seventh life writes slowly, and dies after a part of its reply has been saved.
            seconds = chance.uniform(0, 0.2) + (0 if life % 7 else 0.9)
            for kind, name, *text in events_until_killed(victim, seconds):
                sent.add(name) if kind == "sent" else finished.update({name: text[0]})

            with database() as db:
                mark_cut_replies(db, database_path())
                assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                db.execute("INSERT INTO message_terms (message_terms) VALUES ('integrity-check')")
                before, [chat] = messages, chat_rows.list_chats(db)
                messages = message_rows.read_messages(db, chat.id)
                assert chat_rows.read_chat(db, chat.id).leaf == messages[-1].id

            assert messages[: len(before)] == before
            assert sent <= {each.text for each in messages}
            assert finished.items() <= {each.id: each.text for each in messages}.items()
            for question, reply in zip(messages[::2], messages[1::2], strict=True):
                whole = answer_to(question.text)
                assert reply.state == "interrupted" or (reply.state, reply.text) == (
                    "complete",
                    whole,
                )
                assert whole.startswith(reply.text)

    assert any(each.state == "interrupted" and each.text for each in messages)
    assert not list(database_path().with_suffix(".writers").iterdir())
