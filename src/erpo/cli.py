"""The `erpo` command. A command's flags are loaded only when it is named, so help is quick."""

import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from erpo.errors import ErpoError

INTERRUPTED = 130
COMMANDS = {
    "solve": "Pick the best program for each problem, with a confidence, without tests.",
    "adapt": "Train a model on problems without their answers.",
    "eval": "Judge a model's programs, or a samples file, and estimate pass@k.",
    "probe": "Have a model write inputs for each problem.",
    "study": "Run a file of methods, settings and seeds, and compare them.",
    "report": "Compare runs or studies, with intervals, and write a page, tables and figures.",
    "export": "Write a run's model to a folder that transformers loads.",
    "doctor": "Try the sandbox layers, devices and samplers of this machine.",
}

app = App(
    name="erpo",
    help="Make a language model better at coding problems that nobody has answers for.",
    help_format="plaintext",
    default_parameter=Parameter(negative_none=()),
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)
for place, (name, description) in enumerate(COMMANDS.items()):
    app.command(
        f"erpo.commands.terminal:{name}_command", name=name, help=description, sort_key=place
    )


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        _fail(_in_one_line(error), 2)
    except ErpoError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(f"{error}. What was finished is kept: run the same command to resume.", 1)
    except KeyboardInterrupt:
        _fail("Interrupted. Run the same command to resume.", INTERRUPTED)


def _in_one_line(error: CycloptsError) -> str:
    """Only a choice among names is repeated: the value of --endpoint could hold a key."""
    from pydantic import ValidationError

    from erpo.settings import flag_of

    if isinstance(error.__cause__, ValidationError):
        first = error.__cause__.errors()[0]
        flag = "".join(f"{flag_of(str(name))}: " for name in first["loc"][:1])
        choice = f", not {first['input']!r}" if first["type"] == "literal_error" else ""
        return f"{flag}{first['msg']}{choice}."
    error.verbose = False
    return str(error)


def _fail(message: str, status: int) -> None:
    print(f"erpo: {message}", file=sys.stderr)
    sys.exit(status)
