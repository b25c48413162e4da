"""What the scripted model says. It follows from the question, so a check can work it out again."""

import hashlib
import random
import re

from tests.support.scripted import calling

QUESTION = re.compile(r"\bq[0-9a-f]{8}\b")
CALLS = 2
"""How many calls the model makes, one after the other, before it answers in a chat with tools."""


def words(seed, count):
    """Made-up words, which are rare enough to search for, and which the engine cannot draft."""
    chance = random.Random(seed)
    return " ".join(f"w{chance.getrandbits(32):08x}" for _ in range(count))


def answer_to(question):
    return f"Café {words(question, 12)}"


def summary_under(heading):
    return f"{heading} {words(heading, 9)}"


def reply(request):
    asked = max(n for n, turn in enumerate(request.messages) if turn.role == "user")
    text, since = request.messages[asked].content, request.messages[asked + 1 :]
    if "Write a summary" in text:
        covered = "".join(turn.content for turn in request.messages[:asked])
        whole = summary_under(hashlib.sha256(covered.encode()).hexdigest()[:8])
    else:
        question, results = QUESTION.findall(text)[-1], sum(t.role == "tool" for t in since)
        if request.tools and results < CALLS:
            return calling("box__echo", text=f"{question}x{results}")
        whole = answer_to(question)
    continued = since and since[-1].role == "assistant"
    return whole.removeprefix(since[-1].content) if continued else whole
