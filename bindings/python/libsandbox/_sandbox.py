"""Sandbox, and the functions that make one for a single run."""

from __future__ import annotations

import weakref
from collections.abc import Awaitable, Coroutine, Iterable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NoReturn, TypeVar

from ._handle import Handle, OnEvent, OnOutput, Post, Run
from ._job import Code, Content, InputFiles, make_job
from ._native import AnyPath, check, lib
from ._options import Value, make_config
from ._result import Result

_Self = TypeVar("_Self", bound="Sandbox")


class Sandbox:
    """Runs code, each time in a fresh sandbox unless `session` is set.

    The keyword arguments are the library's options, which `libsandbox.options()` describes; they
    override those in the file `policy`. Threads and tasks may share a Sandbox, and take turns.
    """

    def __init__(self, *, policy: AnyPath | None = None, **options: Value) -> None:
        self._handle = Handle(make_config(policy, options))
        self._finalizer = weakref.finalize(self, self._handle.close)

    def run(
        self,
        code: Code,
        language: str = "python",
        *,
        args: Iterable[AnyPath] = (),
        stdin: Content | int | None = None,
        files: InputFiles | None = None,
        on_output: OnOutput | None = None,
        on_event: OnEvent | None = None,
        **options: Value,
    ) -> Result:
        """Runs source code, or a command given as a list, and gives its result however it ends.

        `on_output(stream, text)` and `on_event(event)` are called on this thread as the run goes.
        An exception from one of them, or a Ctrl-C, ends the run and is then raised.
        """
        job = make_job(code, language, args, stdin, files, options)
        if on_output is None and on_event is None:
            return self._handle.execute(job)
        posts: SimpleQueue[Post] = SimpleQueue()
        run = Run(job, posts.put, on_output, on_event)
        try:
            self._handle.submit(run)
            while callable(post := posts.get()):
                _refuse_coroutine(post())
        except BaseException:
            if self._handle.abandon(run):
                while callable(posts.get()):
                    pass
            raise
        return _unwrap(post)

    async def arun(
        self,
        code: Code,
        language: str = "python",
        *,
        args: Iterable[AnyPath] = (),
        stdin: Content | int | None = None,
        files: InputFiles | None = None,
        on_output: OnOutput | None = None,
        on_event: OnEvent | None = None,
        **options: Value,
    ) -> Result:
        """As run(), for asyncio. Callbacks may be async. Cancelling the task ends the run."""
        # Importing it takes longer than all the rest, and a caller of this has done so already.
        import asyncio

        loop = asyncio.get_running_loop()
        posts: asyncio.Queue[Post] = asyncio.Queue()

        def send(post: Post) -> None:
            with suppress(RuntimeError):  # the loop is closed
                loop.call_soon_threadsafe(posts.put_nowait, post)

        run = Run(make_job(code, language, args, stdin, files, options), send, on_output, on_event)
        try:
            self._handle.submit(run)
            while callable(post := await posts.get()):
                if isinstance(answer := post(), Awaitable):
                    await answer
        except BaseException as error:
            if self._handle.abandon(run) and not isinstance(error, GeneratorExit):
                while callable(await posts.get()):
                    pass
            raise
        return _unwrap(post)

    def cancel(self) -> None:
        """Ends the current run, if any, with the outcome "cancelled". Safe from anywhere."""
        self._handle.cancel()

    def close(self) -> None:
        """Cancels any run, and waits until the processes are gone. Safe from anywhere."""
        self._handle.close()
        self._finalizer.detach()

    @property
    def closed(self) -> bool:
        return self._handle.closed

    def __enter__(self: _Self) -> _Self:
        self._handle.check_usable()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self: _Self) -> _Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        import asyncio

        await asyncio.shield(asyncio.to_thread(self.close))

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Sandbox cannot be pickled or copied; create one in each process")


def _refuse_coroutine(answer: object) -> None:
    if isinstance(answer, Coroutine):
        answer.close()
        raise TypeError("run() cannot await a callback; use arun()")


def _unwrap(end: Result | BaseException) -> Result:
    if isinstance(end, BaseException):
        raise end
    return end


def _split(arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Parts the arguments for a Sandbox that runs once from those for its run."""
    names = arguments.keys() & {"args", "stdin", "files", "on_output", "on_event"}
    for_run = {name: arguments.pop(name) for name in names}
    return {"prepare": 0, **arguments}, for_run


def run(code: Code, language: str = "python", **arguments: Any) -> Result:
    """Makes a Sandbox for one run. Takes the arguments of both Sandbox() and Sandbox.run()."""
    for_box, for_run = _split(arguments)
    with Sandbox(**for_box) as box:
        return box.run(code, language, **for_run)


async def arun(code: Code, language: str = "python", **arguments: Any) -> Result:
    """As run(), for asyncio. Calls proceed side by side, since each has its own Sandbox."""
    import asyncio

    for_box, for_run = _split(arguments)
    async with await asyncio.to_thread(Sandbox, **for_box) as box:
        return await box.arun(code, language, **for_run)


def cgroup_adopt() -> None:
    """Lets sandboxes use the delegated cgroup v2 group that this process is alone in."""
    check(lib.sbx_cgroup_adopt())
