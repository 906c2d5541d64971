"""The errors that end a command with one message."""

import difflib
from collections.abc import Iterable

_LONGEST_NAME = 300


class ErpoError(Exception):
    """The job cannot go on. The command prints the message and exits with `exit_status`."""

    exit_status = 1


class InputError(ErpoError):
    """Something the user gave is wrong. The message names the file, line and cause."""

    exit_status = 2


class SandboxError(ErpoError):
    """Programs cannot be run safely or reliably. Never turned into a score."""


class BrokenModelError(ErpoError):
    """The model's logits are not finite, so nothing can be sampled from it."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about `name`, or nothing if no known name is near."""
    nearest = difflib.get_close_matches(name[:_LONGEST_NAME], list(known), n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
