"""A folder of Parquet parts, as Spark and Dask write it."""

from pathlib import Path

import pyarrow as pa

from bench.core.errors import BenchError
from bench.data.readers.limits import check_limit
from bench.data.readers.table import Table
from bench.data.readers.typed import schema_table


def folder_table(folder: Path, name: str) -> Table:
    from pyarrow import dataset

    parts = _parts(folder, name)
    check_limit("unpacked bytes", sum(part.stat().st_size for part in parts), name)
    # A column that names the subfolders stays text, since it may hold ids such as 007.
    keys = [piece.partition("=")[0] for piece in parts[0].relative_to(folder).parts[:-1] if "=" in piece]
    by_folder = dataset.partitioning(pa.schema([(key, pa.string()) for key in keys]), flavor="hive")
    whole = dataset.dataset(
        list(map(str, parts)), format="parquet", partitioning=by_folder, partition_base_dir=str(folder)
    )
    form = f"{len(parts)} Parquet parts"
    return schema_table(
        name,
        form,
        whole.schema,
        whole.count_rows(),
        lambda names, size: whole.to_batches(columns=names, batch_size=size),
    )


def _parts(folder: Path, name: str) -> list[Path]:
    parts = []
    for path in folder.rglob("*"):
        if path.is_file() and not any(piece.startswith(("_", ".")) for piece in path.relative_to(folder).parts):
            with path.open("rb") as stream:
                if stream.read(4) != b"PAR1":
                    raise BenchError(
                        f"{name} is not a file, nor a folder of only Parquet parts; name the ratings file itself"
                    )
            parts.append(path)
    if not parts:
        raise BenchError(f"{name} is not a file, and holds no Parquet parts; name the ratings file itself")
    return sorted(parts)
