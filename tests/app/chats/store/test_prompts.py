import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inglenook.chats.store import chat_rows, prompts
from inglenook.chats.store.archive import save_archive
from tests.support.sample_chats import archive, database, thread


@pytest.fixture
def db():
    with database() as db:
        db.execute("PRAGMA synchronous = OFF")
        yield db


def start(db):
    chat_rows.delete_chat(db, "chat")
    save_archive(db, archive(thread("hello")))


def chatml(turns, _):
    return "".join(f"<|im_start|>user\n{turn}<|im_end|>\n" for turn in turns) + "<|im_start|>ai\n"


def one_line(turns, _):
    return "".join(f"[INST] {turn} [/INST]" for turn in turns)


def with_a_clock(turns, number):
    return f"The time is {number}\n{chatml(turns, number)}"


def sliding(turns, number):
    return chatml(turns[number // 10 * 5 :], number)


@pytest.mark.parametrize("template", [chatml, one_line, with_a_clock, sliding])
def test_prompts_take_space_in_proportion_to_the_chat_and_come_back_exactly(db, template):
    start(db)
    chance = random.Random(0)
    turns = [" ".join(chance.randbytes(3).hex() for _ in range(60)) for _ in range(120)]
    seen = [template(turns[: number + 1], number) for number in range(len(turns))]
    for number, prompt in enumerate(seen):
        prompts.save(db, "chat", f"r{number}", prompt, f"r{number - 1}")

    (stored,) = db.execute("SELECT sum(length(pieces)) FROM prompts").fetchone()
    chat = sum(map(len, turns))
    assert sum(map(len, seen)) > 25 * chat
    assert stored < 2.5 * chat
    assert [prompts.read(db, "chat", f"r{number}") for number in range(len(seen))] == seen


PHRASES = st.sampled_from(["a line long enough to copy\n", "another such line, é😀.", "x", "\n"])


@given(st.lists(st.lists(PHRASES | st.text(max_size=5)).map("".join), max_size=6))
def test_any_prompts_come_back_exactly(db, texts):
    start(db)
    for number, text in enumerate(texts):
        prompts.save(db, "chat", f"r{number}", text, f"r{number - 1}")
    assert [prompts.read(db, "chat", f"r{number}") for number in range(len(texts))] == texts


def test_continuing_a_reply_leaves_the_prompts_below_it_alone(db):
    start(db)
    prompts.save(db, "chat", "first", "The opening of the chat.", None)
    prompts.save(db, "chat", "second", "The opening of the chat. And more.", "first")
    prompts.save(db, "chat", "first", "Something else entirely.", "first")
    assert prompts.read(db, "chat", "first") == "Something else entirely."
    assert prompts.read(db, "chat", "second") == "The opening of the chat. And more."
    assert prompts.read(db, "chat", "m0") is None
