"""Reads a tool's JSON schema: the types that it gives an argument, and whether arguments fit."""

import json
import time
from collections.abc import Iterator
from typing import Any

import regex

from inglenook_engine.requests import Tool

_SECONDS = 0.5
"""A schema comes from a stranger, and can be built to take for ever. Its check ends after this."""
_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def type_of(value: object) -> str:
    return _TYPES[type(value)]


def resolved(schema: Any, root: Any) -> dict[str, Any]:
    """The schema, or the part of `root` that it refers to. Anything unreadable allows any value."""
    for _ in range(20):
        if not isinstance(schema, dict):
            return {}
        if isinstance(only := schema.get("allOf"), list) and len(only) == 1:
            if "type" in schema or "properties" in schema:
                return schema
            schema = only[0]
        elif isinstance(reference := schema.get("$ref"), str):
            schema = root if reference.startswith("#") else None
            for key in reference.split("/")[1:]:
                key = key.replace("~1", "/").replace("~0", "~")
                schema = schema.get(key) if isinstance(schema, dict) else None
        else:
            return schema
    return {}


def properties_of(schema: Any, root: Any) -> dict[str, Any]:
    properties = resolved(schema, root).get("properties")
    return properties if isinstance(properties, dict) else {}


def choices_of(schema: dict[str, Any]) -> list[Any]:
    """The only values that the schema allows, if it lists them."""
    choices = [schema["const"]] if "const" in schema else schema.get("enum")
    return choices if isinstance(choices, list) else []


def branches_of(schema: dict[str, Any]) -> list[Any]:
    branches = schema.get("anyOf") or schema.get("oneOf")
    return branches if isinstance(branches, list) else []


def types_of(schema: Any, root: Any) -> set[str]:
    """The JSON types that a value may have. The set is empty if the schema does not say."""
    types: set[str] = set()
    waiting, seen = [schema], set[int]()
    while waiting:
        schema = resolved(waiting.pop(), root)
        if schema and id(schema) in seen:
            continue
        seen.add(id(schema))
        if named := schema.get("type"):
            types.update(map(str, named if isinstance(named, list) else [named]))
        elif choices := choices_of(schema):
            types.update(map(type_of, choices))
        elif branches := branches_of(schema):
            waiting += branches
        else:
            return set()
    return types


def problem_with(arguments: str, tool: Tool) -> str:
    """Why the tool cannot be run with these arguments, or ""."""
    try:
        value = json.loads(arguments, object_pairs_hook=_unique, parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        return f"The arguments are not valid JSON: {error}."
    if not isinstance(value, dict):
        return "The arguments are not a JSON object."
    try:
        misfit = _misfit(value, json.loads(tool.parameters))
    except TimeoutError:
        return f"The schema of {tool.name} takes too long to check the arguments against."
    except Exception:  # A faulty schema can raise anything. The tool is then the only judge.
        return ""
    return misfit and f"The arguments do not fit the schema of {tool.name}: {misfit}."


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return members


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not a number")


def _misfit(value: object, schema: dict[str, Any]) -> str:
    import jsonschema  # It is slow to import.
    from referencing import Registry

    deadline = time.monotonic() + _SECONDS
    base = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)

    def matches(source: str, text: str) -> bool:
        return bool(regex.search(source, text, timeout=max(0.001, deadline - time.monotonic())))

    def reference(*given: Any) -> Any:
        if time.monotonic() > deadline:
            raise TimeoutError
        return base.VALIDATORS["$ref"](*given)

    def string_pattern(_: Any, source: str, text: Any, __: Any) -> Iterator[Exception]:
        if isinstance(text, str) and not matches(source, text):
            yield jsonschema.ValidationError(f"{text!r} does not match {source!r}")

    def key_patterns(keyword: str) -> Any:
        """jsonschema matches keys with no time limit, so they are tried under one first."""

        def check(validator: Any, rule: Any, members: Any, whole: Any) -> Any:
            for source in whole.get("patternProperties", ()) if isinstance(members, dict) else ():
                for key in members:
                    matches(source, key)
            return base.VALIDATORS[keyword](validator, rule, members, whole)

        return check

    keywords = {name: key_patterns(name) for name in ("patternProperties", "additionalProperties")}
    keywords |= {"$ref": reference, "pattern": string_pattern}
    bounded = jsonschema.validators.extend(base, keywords)  # type: ignore[no-untyped-call]
    schema.pop("$schema", None)  # A reference to the root would bring the unbounded class back.
    # An empty registry keeps jsonschema from fetching a `$ref` over the network.
    errors = bounded(schema, registry=Registry()).iter_errors(value)
    if not (error := jsonschema.exceptions.best_match(errors)):
        return ""
    message = error.message if len(error.message) < 300 else f"…{error.message[-200:]}"
    return f"at {error.json_path[2:][:100]}, {message}" if error.absolute_path else message
