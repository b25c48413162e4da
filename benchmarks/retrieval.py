"""How often the right passage is found and sent, and how time grows with the pages.

python -m benchmarks.retrieval [--tuning] [--check] [--no-times]

It uses the tests' embedding model, and their chat model to count tokens. Each is pulled once.
"""

import argparse
import asyncio
import os
import tempfile
import time
from contextlib import asynccontextmanager
from importlib import metadata
from itertools import pairwise
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks.retrieval_questions import TESTED, TUNING
from inglenook.chats.prompt.builder import PromptSource, build
from inglenook.chats.prompt.context_sizes import ContextSizes
from inglenook.chats.prompt.files import FileReader
from inglenook.chats.records import ChatSettings, Message, plain_steps
from inglenook.documents.extraction import extract
from inglenook.documents.formats import from_text
from inglenook.documents.search import EMBEDDER, PassageSearch, embedder_in, rank
from inglenook.services import open_services
from inglenook_engine.weights.convert import DEFAULT_QUANTISATION
from tests.support.document_files import pdf
from tests.support.real_models import SMALL, cached_model

FIRST = 5
PAGES = 20
CONTEXT = 8192
SPEEDS = (50, 100, 200, 400)
"""Reading speeds, in tokens a second. They are given and not timed, so the counts repeat."""


def document(name):
    kind, title = name.split()
    if kind == "topic":
        return from_text(topics[title], name, lines=True)
    licence = metadata.distribution("spdx").locate_file(f"spdx/data/{title}.txt")
    return from_text(Path(licence).read_text("utf-8"), name, lines=True)


@asynccontextmanager
async def searching(model):
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"INGLENOOK_HOME": home, "INGLENOOK_OTHER_APPS": "0"}
        async with open_services() as services:
            if model:
                await services.library.add(model)
            search = PassageSearch(services.folders, services.models)
            yield search, services
            await search.index.close()


async def labelled(facts, documents, passages):
    """Each fact's questions, with the keys of the passages that hold its words."""
    questions = []
    for each, spans in zip(documents, passages, strict=True):
        texts = {key: " ".join(each.text[a:b].split()) for key, (a, b) in spans.items()}
        for words, direct, paraphrased in facts[each.attachment.name]:
            if not (right := {key for key, text in texts.items() if words in text}):
                print(f"Left out, as no passage here has it: {words}")
                continue
            passage = from_text(" ".join(texts[key] for key in right), "passage", lines=False)
            async with searching(None) as (alone, _):
                indexed = [await alone.index.passages(passage, lambda _: None)]
                shared = [w for w in paraphrased.split() if await alone.index.match(w, indexed)]
            if shared:
                print(f"Left out, as its passage has {shared}: {paraphrased}")
                continue
            questions += ("direct", direct, right), ("paraphrased", paraphrased, right)
    return questions


async def hit_rates(facts, model, check):
    documents = [document(name) for name in facts]
    async with searching(model) as (search, services):
        passages = [await search.index.passages(each, lambda _: None) for each in documents]
        questions = await labelled(facts, documents, passages)
        print(f"{len(questions)} questions over {sum(map(len, passages))} passages")
        if check:
            return
        spans = {
            key: (each.attachment.document, *span)
            for each, own in zip(documents, passages, strict=True)
            for key, span in own.items()
        }
        sent = await sent_rates(questions, documents, spans, search, services)
        embedder = embedder_in(services.library)
        vectors = await search.vectors(embedder, documents, passages, lambda _: None)
        async with services.models.use(embedder.name, kind="embedding") as connector:
            asked = await connector.embed([question for _, question, _ in questions])
        hits = {}
        for (kind, question, right), embedding in zip(questions, asked, strict=True):
            matched, vector = await search.index.match(question, passages), embedding.vector
            for way, best in (
                ("keywords", list(matched)),
                ("vectors", rank(vectors, vector.tobytes(), {})),
                ("both", rank(vectors, vector.tobytes(), matched)),
            ):
                for group in (kind, "all"):
                    hits.setdefault(way, {}).setdefault(group, []).append(
                        bool(right & {*best[:FIRST]})
                    )
    print_rates(f"Among the first {FIRST}", hits)
    print_rates(f"Among those sent at {CONTEXT:,}", sent)


async def sent_rates(questions, documents, spans, search, services):
    """Build each question's prompt as Send does, and look for the right passage in it."""
    by_id = {each.attachment.document: each for each in documents}
    attachments = tuple(each.attachment for each in documents)

    async def load(files):
        return [by_id[file.document] for file in files]

    async def sent(question, speed):
        steps = plain_steps(question)
        asking = Message(
            id="1", parent=None, role="user", steps=steps, created=0, attachments=attachments
        )
        built = await build(
            PromptSource([asking], ChatSettings(), load),
            ContextSizes(CONTEXT, CONTEXT, CONTEXT, speed),
            connector.count_tokens,
            FileReader(connector, search, lambda _: None),
        )
        assert len(built.too_long) == len(documents), "A file went in whole."
        return {(each.document, each.start, each.end) for each in built.coverage.sources}

    [model] = await services.library.add(await asyncio.to_thread(cached_model, SMALL, "Q8_0"))
    hits = {}
    async with services.models.use(model.name) as connector:
        for speed in SPEEDS:
            found, counts = {}, []
            for kind, question, right in questions:
                counts.append(len(passages := await sent(question, speed)))
                for group in (kind, "all"):
                    found.setdefault(group, []).append(any(spans[key] in passages for key in right))
            hits[f"{speed} tokens/s: {min(counts)} to {max(counts)} passages"] = found
    return hits


def print_rates(title, hits):
    groups = ("direct", "paraphrased", "all")
    print(f"\n{title:34}" + "".join(f"{group:>16}" for group in groups))
    for way, found in hits.items():
        cells = ((sum(found[group]), len(found[group])) for group in groups)
        print(f"{way:34}" + "".join(f"{f'{n}/{of} = {n / of:.2f}':>16}" for n, of in cells))


async def seconds(pages, model):
    """To extract a PDF, to answer the first question on it, which indexes it, and the second."""
    lines = [line for text in topics.values() for line in text.splitlines() if line.strip()]
    lines = ["".join(c for c in line if c.isascii() and c not in "()\\") for line in lines]
    async with searching(model) as (search, services):
        texts = ["\n".join(lines[page * 45 :][:45]) for page in range(pages)]
        path, found = pdf(services.folders.data / "long.pdf", texts), []
        await search.find("Load the model", [from_text("Warm", "warm", lines=False)], FIRST)
        times = [time.perf_counter()]
        await extract([path], found.append)
        for question in ("How are names bound?", "When is an exception raised?"):
            times.append(time.perf_counter())
            await search.find(question, found, FIRST)
        times.append(time.perf_counter())
    return [after - before for before, after in pairwise(times)]


def main():
    parser = argparse.ArgumentParser(description="Measure the search of documents.")
    parser.add_argument("--tuning", action="store_true", help="use the questions kept for tuning")
    parser.add_argument("--check", action="store_true", help="only check the questions")
    parser.add_argument("--no-times", action="store_true")
    options = parser.parse_args()
    model = cached_model(EMBEDDER, DEFAULT_QUANTISATION)
    asyncio.run(hit_rates(TUNING if options.tuning else TESTED, model, options.check))
    if options.check or options.no_times:
        return
    print(f"\n{'':32}{f'{PAGES} pages':>12}{f'{PAGES * 10} pages':>12}{'ratio':>7}")
    for way, used in (("keywords", None), ("both", model)):
        few, many = (asyncio.run(seconds(pages, used)) for pages in (PAGES, PAGES * 10))
        steps = ("extraction", "first question", "next question")
        for step, small, large in zip(steps, few, many, strict=True):
            print(f"{f'{way}: {step}':32}{small:10.3f} s{large:10.3f} s{large / small:7.1f}")


if __name__ == "__main__":
    main()
