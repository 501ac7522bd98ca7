"""Flags that several commands share, and flags that come from a class of Options."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from bench.core.options import Options, flags_of
from bench.core.parameters import Allowed, parameters_of


def flag(help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Out = Annotated[Path | None, flag("The folder to write. Default: a new one under results/.", "FOLDER")]
Threads = Annotated[int | None, typer.Option(min=1, metavar="N", help="Use at most so many. Default: every core.")]


def with_flags_of(
    options: type[Options], without: Sequence[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each field. Those that were typed reach it as a dictionary, its first argument."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        added = [_parameter(options, name) for name in flags_of(options) if name not in without]

        @wraps(command)
        def with_flags(**values: Any) -> None:
            typed = {parameter.name: values.pop(parameter.name) for parameter in added}
            command({name: value for name, value in typed.items() if value is not None}, **values)

        own = list(inspect.signature(command).parameters.values())[1:]
        vars(with_flags)["__signature__"] = inspect.Signature([*own, *added])
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
        return with_flags

    return decorate


def _parameter(options: type[Options], name: str) -> inspect.Parameter:
    shown = flags_of(options)[name]
    typed_as: Any = list[str] if shown.repeatable else _type_of(parameters_of(options)[name].allowed)
    annotation = Annotated[typed_as | None, flag(shown.help, shown.metavar, str(shown.name))]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _type_of(allowed: Allowed) -> type:
    """Whatever is not one plain type arrives as text, for the class to read."""
    return allowed.types[0] if len(allowed.types) == 1 else str
