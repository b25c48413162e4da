"""The thread that loads, runs and frees a model. No other thread uses its llama.cpp context."""

import atexit
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from inglenook_engine.batching.model import Loader, Model
from inglenook_engine.embedding import Embedder, embed
from inglenook_engine.engine import Engine
from inglenook_engine.errors import Failure, RequestError, UnavailableError
from inglenook_engine.events import Failed
from inglenook_engine.options import DiskCache, ModelInfo
from inglenook_engine.protocol import (
    CallResult,
    Cancel,
    Command,
    Configure,
    CountTokens,
    Embed,
    Exited,
    Forget,
    Growing,
    LoadProgress,
    ModelLoaded,
    Post,
    RequestEvent,
    Reserve,
    Stop,
    Submit,
)
from inglenook_engine.thread_tuner import ThreadTuner
from inglenook_engine.weights.file_watch import FileWatch

T = TypeVar("T")


class _Wake:
    """Wakes the worker, because a sampler, the projector or a tile is ready for a request."""


class Worker:
    """Runs the engine on a thread. It is also the Transport for a model in this process."""

    _post: Post

    def __init__(self, loader: Loader, disk_cache: DiskCache | None = None) -> None:
        self._loader = loader
        self._disk_cache = disk_cache
        self._commands = queue.SimpleQueue[Command | _Wake]()
        self._preparing = ThreadPoolExecutor(4, "inglenook-prepare")
        self._engine: Engine | None = None
        self._reported: ModelInfo | None = None
        self._stopping = False
        self._progress = 0.0
        # Python joins other threads before it runs `atexit`, so only a daemon can be stopped there.
        self._thread = threading.Thread(target=self._run, name="inglenook-worker", daemon=True)

    def start(self, post: Post) -> None:
        self._post = post
        self._thread.start()
        atexit.register(self._halt)

    def send(self, command: Command) -> None:
        self._stopping |= isinstance(command, Stop)
        if engine := self._engine:
            engine.interrupts.notice(command)
        self._commands.put(command)

    def join(self) -> None:
        self._thread.join()
        atexit.unregister(self._halt)

    def _halt(self) -> None:
        """Stop the worker at exit. Exiting while llama.cpp computes would crash the process."""
        self.send(Stop())
        self._thread.join()

    def _run(self) -> None:
        failure = None
        try:
            if not self._stopping and (model := self._loader(self._on_progress)):
                with closing(model):
                    if isinstance(model, Embedder):
                        self._embed(model)
                    else:
                        self._serve(model)
        except Exception as error:
            failure = Failure.of(error, UnavailableError)
        self._post([Exited(failure)])

    def _on_progress(self, fraction: float) -> bool:
        if abs(fraction - self._progress) >= 0.01:
            self._progress = fraction
            self._post([LoadProgress(fraction)])
        return not self._stopping

    def _serve(self, model: Model) -> None:
        on_growth = partial(self._post, [Growing()])
        engine = self._engine = Engine(model, self._disk_cache, self._wake, on_growth)
        healthy, file = False, FileWatch(Path(model.info.path))
        try:
            self._report(engine)
            # Counting tokens needs only the vocabulary, so it runs beside the replies.
            with ThreadPoolExecutor(1, "inglenook-count") as counter:
                stalled = False
                while self._run_commands(engine, counter, stalled):
                    file.check(at_once=engine.has_waiting)
                    engine.admit()
                    self._report(engine)
                    stalled = not engine.step()
                    self._report(engine)
            healthy = True
        finally:
            self._engine = None
            engine.drop_requests()
            self._report(engine)
            self._preparing.shutdown()  # Its threads use the model's vocabulary.
            engine.close(save=healthy)

    def _embed(self, model: Embedder) -> None:
        self._post([ModelLoaded(model.info)])
        refusal = RequestError(f"{model.info.path} is an embedding model. Choose a chat model.")
        threads = ThreadTuner()

        def next_batch(tokens: int) -> AbstractContextManager[int]:
            if self._stopping:
                raise UnavailableError("The model was unloaded. Load it again to go on.")
            return threads.lone_step(tokens)

        while not self._stopping:
            match self._commands.get():
                case Embed(ticket, texts):
                    self._call(ticket, embed, model, texts, next_batch)
                case Configure(settings, models):
                    threads.configure(settings.threads, models)
                case Submit(ticket):
                    self._post([RequestEvent(ticket, Failed(Failure.of(refusal)))])
                case CountTokens(ticket):
                    self._post([CallResult(ticket, failure=Failure.of(refusal))])
                case Forget(ticket):
                    self._post([CallResult(ticket)])

    def _run_commands(self, engine: Engine, counter: ThreadPoolExecutor, stalled: bool) -> bool:
        """Run the queued commands, blocking while the engine is idle. Return False at Stop."""
        while stalled or not (engine.busy and self._commands.empty()):
            stalled = False
            match self._commands.get():
                case Submit() as submit:
                    engine.add(submit, self._prepare)
                case Cancel(ticket):
                    engine.cancel(ticket)
                case Configure(settings, models):
                    engine.configure(settings, models)
                case Reserve(others):
                    engine.reserve(others)
                case CountTokens(ticket, request):
                    counter.submit(self._call, ticket, engine.count_tokens, request)
                case Forget(ticket, chat):
                    self._call(ticket, engine.forget, chat)
                case Stop():
                    return False
            self._report(engine)
        return True

    def _prepare(self, function: Callable[[], T], /) -> Future[T]:
        future = self._preparing.submit(function)
        future.add_done_callback(lambda _: self._wake())
        return future

    def _wake(self) -> None:
        self._commands.put(_Wake())

    def _call(self, ticket: int, function: Callable[..., object], *arguments: object) -> None:
        try:
            result = CallResult(ticket, function(*arguments))
        except Exception as error:
            result = CallResult(ticket, failure=Failure.of(error))
        self._post([result])

    def _report(self, engine: Engine) -> None:
        if engine.info is not self._reported:
            self._reported = engine.info
            self._post([ModelLoaded(engine.info)])
        if reports := engine.take_reports():
            self._post(reports)
