"""Run a chat template, which is a program from a stranger, within bounds.

Jinja's sandbox keeps a template away from Python, but lets it loop for ever or fill the memory.
So every loop, call and growing value is made to pass through a `RenderBudget`.
"""

import functools
import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from inglenook_engine.text.render_budget import COSTLY, RenderBudget

SECONDS = 2.0
_SOURCE_LIMIT = 200_000
_budget: ContextVar[RenderBudget] = ContextVar("budget")

# The filters and methods that chat templates use. Others could do unbounded work in one call.
_FILTERS = """abs attr capitalize count d default dictsort e escape first float format indent int
    items join last length list lower map max min reject rejectattr replace reverse safe select
    selectattr sort string title trim unique upper"""
_METHODS = """capitalize count endswith find format get index isalnum isalpha isdigit islower
    isspace isupper items join keys lower lstrip partition removeprefix removesuffix replace rfind
    rindex rpartition rsplit rstrip split splitlines startswith strip title upper values copy"""


class _Generation(Extension):
    """The tag that marks the assistant's text for training. Here it changes nothing."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class _Namespace(Namespace):
    def __repr__(self) -> str:
        # A namespace is mutable, so its printed size cannot be checked in advance.
        return "<namespace>"


class _Meter(NodeTransformer):
    """Wraps loops, output and literals in filters that charge the budget. Jinja has no hook."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        self.generic_visit(node)
        match node:
            case nodes.For():
                node.iter = _through("_each", node.iter)
            case nodes.Output():
                node.nodes = [_through("_printed", child) for child in node.nodes]
            case nodes.Concat():
                return _through("_joined", nodes.List(node.nodes))
            case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load"):
                return _through("_made", node)
            case nodes.Getitem(arg=nodes.Slice()) | nodes.Compare() | nodes.Test():
                return _through("_timed", node)
        return node


def _through(name: str, node: Any) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def _timed(value: Any) -> Any:
    _budget.get().tick()
    return value


def _made(value: Any) -> Any:
    _budget.get().weigh(value)
    return value


def _printed(value: Any) -> Any:
    _budget.get().printed(value)
    return value


def _joined(parts: list[Any]) -> str:
    return "".join(map(str, _made(parts)))


def _each(items: Iterable[Any]) -> Iterator[Any]:
    return map(_timed, items)


def _all_made(items: Iterable[Any]) -> Iterator[Any]:
    budget, size = _budget.get(), 0
    for item in items:
        size += budget.weigh(item)
        budget.allow(size)
        yield item


def _checked(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    subject = int(hasattr(function, "jinja_pass_arg"))

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if name == "join":
            args = (args[0], list(args[1]), *args[2:])
        elif name in ("select", "reject", "selectattr", "rejectattr", "unique") and args[1]:
            args = (args[0], _each(args[1]), *args[2:])
        if name in COSTLY:
            rest = [*args[subject + 1 :], *kwargs.values()]
            _budget.get().before_call(name, args[subject], rest)
        result = function(*args, **kwargs)
        if name == "int" and isinstance(result, int):
            _budget.get().allow_number(result.bit_length())
        if name == "map":
            return _all_made(result)
        return _made(result) if isinstance(result, str) else _timed(result)

    return run


def _to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """`tojson` as transformers defines it. Jinja's own sorts the keys and escapes for HTML."""
    _budget.get().allow(_budget.get().width(indent) * 100)
    encoder = json.JSONEncoder(
        ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )
    return "".join(_all_made(encoder.iterencode(value)))


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(
            trim_blocks=True,
            lstrip_blocks=True,
            optimized=False,
            extensions=[loopcontrols, _Generation],
        )
        self._methods = frozenset(_METHODS.split())
        filters: dict[str, Any] = {name: self.filters[name] for name in _FILTERS.split()}
        filters |= {"tojson": _to_json, "from_json": json.loads}
        self.filters = {name: _checked(name, function) for name, function in filters.items()}
        self.filters |= {f.__name__: f for f in (_timed, _made, _printed, _joined, _each)}
        self.globals = {
            "range": safe_range,
            "dict": dict,
            "namespace": _Namespace,
            "raise_exception": _raise_exception,
            "strftime_now": lambda pattern: time.strftime(pattern[:100]),
        }

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A fast path: Gemma 4's template reads a namespace once for each pair of turns.
        if type(obj) is _Namespace and not attribute.startswith("_"):
            value = getattr(obj, attribute, None)
            if value is not None:
                return value
        return super().getattr(obj, attribute)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if not (attr in self._methods or isinstance(obj, Namespace | LoopContext)):
            return False
        return super().is_safe_attribute(obj, attr, value)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        _budget.get().before_operator(operator, left, right)
        return super().call_binop(context, operator, left, right)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        budget = _budget.get()
        budget.tick()
        given = [*args, *(value for key, value in kwargs.items() if not key.endswith("_vars"))]
        method = getattr(function, "__wrapped__", function)  # The sandbox wraps str.format.
        if isinstance(function, Macro):
            if function.catch_varargs or function.catch_kwargs:
                budget.weigh(given)
        elif isinstance(function, LoopContext):
            args = (_each(args[0]),)
        elif (name := getattr(method, "__name__", "")) == "join":
            args = (list(args[0]),)
            budget.before_call(name, args[0], [method.__self__])
        elif name in COSTLY:
            budget.before_call(name, method.__self__, given)
        result = super().call(context, function, *args, **kwargs)
        return _made(result) if isinstance(result, str | dict) else result


class SandboxedTemplate:
    """A compiled template. Whatever goes wrong in it is raised as a `TemplateError`."""

    def __init__(self, source: str) -> None:
        if len(source) > _SOURCE_LIMIT:
            raise TemplateError(f"it is longer than {_SOURCE_LIMIT:,} characters")
        environment = _Environment()

        def compile_metered() -> Any:
            tree = _Meter().visit(environment.parse(source))
            return environment.from_string(tree.set_environment(environment))

        # Jinja works out constant expressions as it compiles, so that needs a budget too.
        self._template = _within(RenderBudget(SECONDS, 1_000_000), compile_metered)

    def render(self, size: int, variables: dict[str, Any]) -> str:
        """Render within limits that grow with `size`, the messages' length in characters."""
        budget = RenderBudget(SECONDS * (1 + size / 1_000_000), 1_000_000 + 4 * size)
        return str(_within(budget, lambda: _made(self._template.render(variables))))


def _within(budget: RenderBudget, work: Callable[[], Any]) -> Any:
    previous = _budget.set(budget)
    try:
        return work()
    except Exception as error:
        cause = " ".join(str(error)[:200].split()).rstrip(".") or type(error).__name__
        raise TemplateError(cause.encode(errors="replace").decode()) from error
    finally:
        _budget.reset(previous)
