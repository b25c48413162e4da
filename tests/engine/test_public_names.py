"""`inglenook_engine.__all__` has what a program needs to use its names, and no more."""

import inspect
from typing import get_args, get_type_hints

import pytest
from msgspec import Struct

import inglenook_engine
from inglenook_engine import Connector, Generation, PromptTooLongError, Reply
from tests.support.scripted import Script, asking

PUBLIC = {getattr(inglenook_engine, name) for name in inglenook_engine.__all__}


def classes_in(annotation):
    if isinstance(annotation, type) and annotation.__module__.startswith("inglenook_engine"):
        yield annotation
    arguments = annotation if isinstance(annotation, list) else get_args(annotation)
    for argument in arguments:
        yield from classes_in(argument)


def annotations_of(kind):
    """The types of a record's fields, and of the arguments of a class's public methods."""
    if issubclass(kind, Struct):
        yield from get_type_hints(kind).values()
    for name, method in inspect.getmembers(kind, inspect.isroutine):
        if not name.startswith("_") and hasattr(method, "__annotations__"):
            yield from (hint for key, hint in get_type_hints(method).items() if key != "return")


def test_the_exports_are_exactly_what_fields_arguments_and_events_need():
    errors = {kind for kind in PUBLIC if issubclass(kind, Exception)}
    events = set(classes_in(get_type_hints(Generation.__aiter__)["return"]))
    needed, waiting = set(), {Connector, Generation, Reply, *events}
    while waiting:
        needed.add(kind := waiting.pop())
        waiting |= {found for hint in annotations_of(kind) for found in classes_in(hint)} - needed
    assert needed | errors == PUBLIC


async def test_a_prompt_that_is_too_long_can_be_caught_by_a_public_name():
    async with Script(context=100).connector() as connector:
        with pytest.raises(PromptTooLongError):
            await (await connector.submit(asking("x" * 200))).result()
