"""Errors that reach the user as one line naming the cause and the fix."""


class ReflexionError(Exception):
    exit_status = 3


class BadInput(ReflexionError):
    """Something that the user gave us is wrong."""

    exit_status = 2


class Fault(ReflexionError):
    """Something outside the task broke. Nothing is learned from it."""


class ModelFault(Fault):
    """The model cannot be used, so no other task can run either."""


class PassingFault(ModelFault):
    """A model fault that may be gone on the next try."""


class Refusal(Fault):
    """The model cannot do what this request asks of it."""


class ModelRefusal(Refusal, ModelFault):
    """Its server or its template refuses a request, as it would every task's."""


class Overflow(Refusal):
    """The prompt does not fit the model's context."""


def explain(error: Exception) -> str:
    """Our own errors and the system's explain themselves. Any other needs its traceback."""
    if isinstance(error, ReflexionError | OSError) and str(error):
        return str(error)
    return f"{type(error).__name__}: {error} (an unexpected error; --debug logs its traceback)"
