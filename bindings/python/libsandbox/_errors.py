"""Exceptions. A program that fails is a Result, and raises none of them."""


class SandboxError(OSError):
    """A failure of the library. `strerror` names the step, the cause and the remedy."""

    __module__ = "libsandbox"

    def __str__(self) -> str:
        return self.strerror or super().__str__()


class ArgumentError(SandboxError, ValueError):
    """An option, an input or a schema is unknown, malformed or too large."""

    __module__ = "libsandbox"


class InvalidOutputError(SandboxError, ValueError):
    """A text is not JSON, or does not fit its schema."""

    __module__ = "libsandbox"
