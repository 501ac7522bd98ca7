"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import os
import sys
from typing import NoReturn

import typer

from bench import __version__
from bench.cli import explore, plugins, run, track, use
from bench.core.errors import BenchError, printable

# Imports make hundreds of thousands that all stay. At the usual 700, scanning them takes a fifth of a short command.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    help="Compare recommenders on ratings and interactions that they have not seen. Start with: bench run --all",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(run.run)
app.command("list")(plugins.list_all)
for _command in (
    explore.describe,
    explore.study,
    plugins.new,
    plugins.check,
    run.split,
    run.report,
    track.compare,
    use.recommend,
    use.monitor,
):
    app.command()(_command)
app.add_typer(track.perf, name="perf")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"bench {__version__}")
        raise typer.Exit


@app.callback()
def _options(_: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version.")) -> None:
    pass


def _refuse(message: str) -> NoReturn:
    print("error:", printable(message), file=sys.stderr)
    sys.exit(2)


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or the interpreter would go through every module's objects on its way out
    if hasattr(sys.stdout, "reconfigure"):  # a name that the terminal cannot show is no reason to fail
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="bench", standalone_mode=False)
        sys.stdout.flush()
    except BenchError as error:
        _refuse(str(error))
    except typer.TyperException as error:
        _refuse(error.format_message())
    except BrokenPipeError:
        os._exit(141)
    except OSError as error:
        _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _refuse("this machine has too little memory for the data; --users takes a sample")
    except (KeyboardInterrupt, typer.Abort):
        status = 130
    if status == 130:
        resumes = " The same command resumes from the finished jobs." if sys.argv[1:2] == ["run"] else ""
        print(f"Interrupted.{resumes}", file=sys.stderr)
    sys.exit(status or 0)
