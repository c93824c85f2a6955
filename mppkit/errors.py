"""The errors that mppkit raises on purpose."""


class InputError(ValueError):
    """The user's input is at fault. The message is one line that names the cause."""


class RunawayError(InputError):
    """The number of objects grows without bound."""


class CompileError(InputError):
    """A term, kernel or object type cannot be compiled."""


class WriteError(InputError):
    """A folder cannot be written, or the disk is full."""
