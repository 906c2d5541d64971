"""Libraries report a lack of memory or of disk space in their own ways. Users get one message."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from erpo.errors import ErpoError

# As torch says it for a GPU and for the host, as the kernel does, and as C++ does.
NO_MEMORY = re.compile(r"out of memory|can't allocate memory|Cannot allocate memory|std::bad_alloc")
NO_SPACE = re.compile(r"No space left on device|Disk quota exceeded|File too large")
RESUME = "run the same command to resume: what was finished is kept."


@contextmanager
def explaining_shortages() -> Iterator[None]:
    try:
        yield
    except ErpoError:
        raise
    except Exception as error:  # safetensors and tokenizers raise no OSError, torch no MemoryError.
        if isinstance(error, MemoryError) or NO_MEMORY.search(str(error)):
            cause = str(error).partition("\n")[0] or "MemoryError"
            raise ErpoError(
                f"Out of memory. Free some (training on a GPU needs less with --offload) "
                f"and {RESUME}\n{cause}"
            ) from error
        if found := NO_SPACE.search(str(error)):
            raise ErpoError(f"The disk is full ({found[0]}). Make room and {RESUME}") from error
        raise
