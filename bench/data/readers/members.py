"""Which files of a folder, a zip or a glob make up its table, going by their names."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from bench.core.errors import BenchError, unknown

# Their folders keep the files of rows that were since removed, and only their own log says which.
VERSIONED_TABLES = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/version-hint.text": "an Iceberg"}
_ICEBERG_LOG = r"(^|/)metadata/[^/]*\.metadata\.json$"
_HIDDEN = (".", "_", "~$")  # Spark's marks and macOS's folder start with _, and Excel's locks with ~$
_NO_DATA = re.compile(
    r"^(read.?me|licen[cs]e|copying|changelog|citation|(md5|sha\d*|check)sums?\b|thumbs\.db$|desktop\.ini$)"
    r"|\.(md|rst|pdf|docx?|md5|sha\d+|crc|py|ipynb|sh|sql|toml|ya?ml)$"
)
_MOVIELENS = {"ratings.csv", "ratings.dat", "u.data"}
_MORE_RATINGS = r"ratings[\W_\d]*\.(csv|dat)|u\.data"
_SIDE = r"(?<![a-z])(train|test|valid|val|dev|eval|holdout|heldout|probe)(?:ing|ation)?(?:set|data)?(?![a-z])"
_ENDINGS = r"(\.(csv|tsv|txt|dat|jsonl?|parquet|feather|xlsx?|npz|mtx|gz|bz2|xz|zst|zip|bak)|~)+$"
_HAVE_MEMBERS = (".xls", ".xlsx", ".zip")


def chosen_members(
    paths: Iterable[PurePosixPath], name: str, member: str | None
) -> tuple[list[PurePosixPath], str | None]:
    """The parts in the natural order of their names, and the `member` if it is one within each of them."""
    paths = sorted(paths, key=_natural_order)
    refuse_versioned([piece for path in paths for piece in (str(path), *path.parts)], name)
    data = [path for path in paths if _is_data(path)]
    if member:
        if named := _named(member, paths, data, name):
            return _one_table(named, name), None
        are_containers = bool(data) and all(path.suffix.lower() in _HAVE_MEMBERS for path in data)
        if not are_containers or member.lower().endswith(_HAVE_MEMBERS):
            raise unknown(f"member of {name}", member, map(str, data))
    if any(path.name.lower() in _MOVIELENS for path in data):
        data = [path for path in data if re.fullmatch(_MORE_RATINGS, path.name.lower())]
    if not data:
        raise BenchError(
            f"{name} holds no file of data" + (f"; name one of {_listed(paths)} with --member" * bool(paths))
        )
    return _one_table(data, name), member


def refuse_versioned(entries: Iterable[str], name: str) -> None:
    for entry in entries:
        if kind := VERSIONED_TABLES.get(entry) or (re.search(_ICEBERG_LOG, entry) and "an Iceberg"):
            raise BenchError(
                f"{name} is {kind} table, whose files also hold rows that were removed; export it as Parquet or CSV"
            )


def _natural_order(path: PurePosixPath) -> tuple[list[list[str | int]], str]:
    """day-2 precedes day-10, and log.csv precedes log-2.csv."""
    pieces = [*path.parent.parts, re.sub(_ENDINGS, "", path.name)]
    runs = [re.split(r"(\d+)", piece.casefold()) for piece in pieces]
    return [[int(run) if run.isdecimal() else run for run in piece] for piece in runs], str(path)


def _is_data(path: PurePosixPath) -> bool:
    is_hidden = any(piece.startswith(_HIDDEN) and "=" not in piece for piece in path.parts)
    return not is_hidden and not _NO_DATA.search(path.name.lower())


def _named(member: str, paths: list[PurePosixPath], data: list[PurePosixPath], name: str) -> list[PurePosixPath]:
    """One file by its path or its name, or several by their folder or a glob."""
    exact = [path for path in paths if str(path) == member] or [path for path in paths if path.name == member]
    if len(exact) > 1:
        raise BenchError(f"{name} holds {_listed(exact)}; give --member the whole path, or '*/{member}' for them all")
    patterns = [f"{start}{member.rstrip('/')}{end}" for start in ("", "*/") for end in ("", "/*")]
    return exact or [path for path in data if any(fnmatchcase(str(path), pattern) for pattern in patterns)]


def _one_table(paths: list[PurePosixPath], name: str) -> list[PurePosixPath]:
    """Refuse files that have the same columns and yet must not be added together."""
    sides = {_sides_of(path): path for path in reversed(paths)}
    if len(sides) > 1:
        raise BenchError(
            f"{name} holds {_listed(sorted(sides.values()))}, which look like the sides of a split; "
            "give them to --data and --test, or choose with --member"
        )
    by_stem: dict[str, PurePosixPath] = {}
    for path in paths:
        if (twin := by_stem.setdefault(re.sub(_ENDINGS, "", str(path)), path)) != path:
            raise BenchError(f"{name} holds {twin} and {path}, which may be copies; choose with --member")
    return paths


def _sides_of(path: PurePosixPath) -> frozenset[str]:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(path)).lower()
    return frozenset(re.findall(_SIDE, words))


def _listed(paths: list[PurePosixPath]) -> str:
    return ", ".join(map(str, paths[:8]))
