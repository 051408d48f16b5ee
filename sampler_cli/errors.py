"""The two ways to say no. A message names the cause and, on a new line, what to try."""


class SamplerError(Exception):
    """Base of every refusal. `status` is the command's exit status."""

    status = 2


class BadInput(SamplerError, ValueError):
    """The request is malformed, is not a density, or names a file that cannot be read or written."""


class Declined(SamplerError):
    """The request is valid, but the result could not be vouched for."""

    status = 3
