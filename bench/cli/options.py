"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Scale = Annotated[str | None, option("The rating scale, as in --scale=-10:10.", "LOW:HIGH")]
Columns = Annotated[str | None, option("The user, item, rating and time columns: names or positions.", "U,I,R[,T]")]
Layout = Annotated[str | None, option("long, wide, matrix or jester.", "NAME")]
Missing = Annotated[str | None, option("Values that mean 'not rated', or none.", "VALUES")]
Dates = Annotated[str | None, option("dmy or mdy, for dates such as 01/02/2024.", "ORDER")]
Member = Annotated[str | None, option("The file in a zip, or the sheet of a workbook.", "NAME")]
Out = Annotated[Path | None, option("The folder to write. Default: a new one under results/.", "FOLDER")]
Seed = Annotated[int, option("Seeds the samples, the splits and the algorithms. Default: 0.", "N")]
