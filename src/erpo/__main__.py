"""`python -m erpo`, which is also how torchrun and `accelerate launch` start it."""

import io
import sys

from erpo.cli import main
from erpo.ranks import launched_rank

if launched_rank():
    sys.stdout = io.StringIO()  # Every rank has the result, and the first prints it.
main()
