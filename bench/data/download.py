"""Find a card's file on this machine, or download it."""

import os
import sys
from pathlib import Path

from bench.core.errors import BenchError
from bench.core.storage import cache_folder, checksum, missing_path
from bench.data.cards import Card


def locate(card: Card) -> Path:
    """The card's file, checked against its checksum; or its member, where the archive lies unpacked."""
    named = os.environ.get("BENCH_DATA_DIR")
    folders = [card.path.parent, *([Path(named).expanduser()] if named else [])]
    for path in (folder / Path(card.file).expanduser() for folder in folders):
        if path.is_file():
            if card.sha256 and checksum(path) != card.sha256.lower():
                raise BenchError(f"{path} does not have the sha256 on {card.name}'s card: it is damaged or replaced")
            return path
    for folder in folders:
        if card.options.member and (folder / card.options.member).is_file():
            return folder / card.options.member
    if not card.urls:
        raise missing_path(f"file on {card.name}'s card", card.path.parent / card.file)
    return _download(card)


def _download(card: Card) -> Path:
    import pooch

    pooch.get_logger().setLevel("ERROR")
    folder, name = cache_folder("downloads"), Path(card.file).name
    for url in card.urls:
        try:
            fetch = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=20, chunk_size=2**16)
            return Path(pooch.retrieve(url, f"sha256:{card.sha256.lower()}", name, folder, downloader=fetch))
        except OSError as error:
            cause = error.strerror or type(error).__name__
        except ValueError:
            cause = "its checksum is wrong"
    raise BenchError(
        f"could not download {card.name} ({cause}). Get {name} from {' or '.join(card.urls)} "
        f"and put it in {folder}, or in a folder that BENCH_DATA_DIR names"
    )
