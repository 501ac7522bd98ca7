"""Find a card's file on this machine, or download it."""

import os
import sys
from pathlib import Path

from bench.core.errors import BenchError
from bench.core.storage import cache_folder, checksum, missing_path
from bench.data.cards import Card
from bench.data.readers.folders import is_present


def locate(card: Card) -> Path:
    """The card's file, checked against its checksum; or its member, where the archive lies unpacked."""
    if path := _at_hand(card, card.file):
        if card.sha256 and not path.is_file():
            raise BenchError(f"{card.name}'s card has a sha256, which only one file can match, and {path} is not one")
        if card.sha256 and checksum(path) != card.sha256.lower():
            raise BenchError(f"{path} does not have the sha256 on {card.name}'s card: it is damaged or replaced")
        return path
    if member := unpacked_member(card):
        return member
    if card.home and not card.urls:
        raise BenchError(f"get {card.name} from {card.home}, and save it as {card.file} where BENCH_DATA_DIR points")
    if not card.urls:
        raise missing_path(f"file on {card.name}'s card", card.path.parent / card.file)
    return _download(card)


def needs_no_download(card: Card) -> bool:
    return bool(_at_hand(card, card.file) or unpacked_member(card) or _download_path(card).is_file())


def paths_at_hand(card: Card) -> list[Path]:
    """Any that `locate` may take without a download. What it downloads is held to the card's checksum."""
    return [path for path in (_at_hand(card, card.file), unpacked_member(card)) if path]


def _download_path(card: Card) -> Path:
    name = Path(card.file).name
    return cache_folder("downloads") / ("" if name == card.file else card.name) / name  # many have a train.tsv


def unpacked_member(card: Card) -> Path | None:
    """The ratings file itself, where it stands in for an archive that is not there."""
    if card.options.member and not _at_hand(card, card.file):
        return _at_hand(card, card.options.member)
    return None


def _at_hand(card: Card, name: str) -> Path | None:
    folders = [card.path.parent]
    if named := os.environ.get("BENCH_DATA_DIR"):
        folders.append(Path(named).expanduser())
    paths = (folder / Path(name).expanduser() for folder in folders)
    return next((path for path in paths if is_present(path)), None)


def _download(card: Card) -> Path:
    import pooch

    pooch.get_logger().setLevel("ERROR")
    folder, name = _download_path(card).parent, _download_path(card).name
    causes = []
    for url in card.urls:
        try:
            fetch = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=20, chunk_size=2**16)
            return Path(pooch.retrieve(url, f"sha256:{card.sha256.lower()}", name, folder, downloader=fetch))
        except OSError as error:
            causes.append(_cause(error))
        except ValueError:
            causes.append("its checksum is wrong")
    raise BenchError(
        f"could not download {card.name} ({'; then '.join(dict.fromkeys(causes))}). "
        f"Get {name} from {' or '.join(card.urls)} "
        f"and put it in {folder}, or in a folder that BENCH_DATA_DIR names"
    )


def _cause(error: OSError) -> str:
    if "certificate has expired" in str(error):
        return "its host's certificate has expired, which only the publisher can mend"
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "its host's certificate could not be verified"
    status = getattr(getattr(error, "response", None), "status_code", None)
    return f"its host answered {status}" if status else error.strerror or type(error).__name__
