"""Runs a snippet as `python main.py` would, and reports an uncaught exception's name.

This starts every Python run, so it imports only what the interpreter has loaded anyway.
"""

import os
import sys


def report(script: str, name: str) -> None:
    try:
        channel = os.open(os.path.dirname(script) + "/.report", os.O_WRONLY | os.O_NONBLOCK)
        os.write(channel, name.encode(errors="replace") + b"\n")
        os.close(channel)
    except OSError:
        pass


def main() -> None:
    del sys.argv[0]
    script = sys.argv[0]
    if sys.path[0] == os.path.dirname(__file__):
        sys.path[0] = os.getcwd()
    module = type(sys)("__main__")
    vars(module).update(__file__=script, __cached__=None, __builtins__=sys.modules["builtins"])
    sys.modules["__main__"] = module
    main_process = os.getpid()
    try:
        with open(script, "rb") as file:
            source = file.read()
        exec(compile(source, script, "exec", dont_inherit=True), vars(module))
    except SystemExit:
        raise
    except BaseException as error:
        if os.getpid() == main_process:
            report(script, type(error).__name__)
        # The interpreter prints the exception and picks the exit status, without this frame.
        hook = sys.excepthook
        below = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook = lambda kind, value, _: hook(kind, value.with_traceback(below), below)
        raise


main()
