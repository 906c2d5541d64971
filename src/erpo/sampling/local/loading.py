"""Reading a model's files without running anything that they bring or name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from erpo.errors import InputError

WITHOUT_CODE: dict[str, Any] = {
    "trust_remote_code": False,
    # Left to the model's own files, these could name code on the hub.
    "attn_implementation": None,
    "experts_implementation": None,
}


@contextmanager
def loading(name: object, kind: str = "model") -> Iterator[None]:
    """A damaged or refused file raises whatever its reader pleases."""
    try:
        yield
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"Cannot load the {kind} '{name}': {cause}") from error
