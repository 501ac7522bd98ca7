"""What was asked and found, and a few users' lists, for a reader who is no specialist."""

from itertools import zip_longest

import pandas as pd

from bench.core.errors import in_words
from bench.core.pairs import NO_ITEM
from bench.core.times import as_date, is_date
from bench.core.words import Words
from bench.metrics.hits import HIT_RATE
from bench.metrics.rating_errors import MAE
from bench.report.formats import HIT
from bench.report.leaderboard import Leaderboard
from bench.report.page import Page
from bench.results.board import Board
from bench.results.record import Example
from bench.splits.candidates import candidate_kind

_MOST_LISTS, _LONGEST_LIST = 3, 10
_FOUND = {"new": "anything new to them", "again": "anything again"}
_FLOORS = {"popularity": "{0.popular}", "trending": "{0.popular} of late", "history": "what they had had before"}
_CANDIDATES = {
    "new": "that were new to them",
    "all": "whether new to them or not",
    "again": "that they had had before",
    "hidden": "from among only those that were held back",
    "sampled": "from among those that were held back and a few others",
}


def asked(board: Board) -> str:
    words = board.data.words
    if board.metric.needs == "predictions":
        task = "guessed the ratings that were held back"
    else:
        among = _CANDIDATES.get(candidate_kind(board.protocol.candidates)[0].name, "")
        task = f"listed for each {words.user} {board.data.top} {words.item}s {among}".rstrip()
    return f"{_held_back(board, words)} Each method learned from the rest, and {task}."


def _held_back(board: Board, words: Words) -> str:
    kind, windows = board.protocol.like or board.protocol.kind, {split.window for split in board.split_records}
    starts = sorted(window[0] for window in windows if window)
    if kind == "temporal" and len(starts) > 1:
        return f"The test was made on {len(starts)} periods, each time holding back all from that period's start on."
    if kind == "temporal":
        since = f"from {as_date(starts[0]).partition('T')[0]} on" if starts and is_date(starts[0]) else "that came last"
        return f"The {words.row}s {since} were held back."
    if kind == "latest":
        return f"Each {words.user}'s latest {words.row}{'s were' if board.protocol.last > 1 else ' was'} held back."
    if kind == "new-items":
        return f"All the {words.row}s of some {words.item}s were held back, as if those were new."
    return f"Some {words.row}s were held back{' in a file of their own' if kind == 'fixed' else ' at random'}."


def found(shown: Leaderboard) -> str:
    """Of the best row, or of the one that the report is about."""
    board, label = shown.board, shown.reference
    if not board.has_winner:
        return "No method could be told from another."
    start = _in_hundreds(board, label) if board.metric.needs == "lists" else _usual_miss(board, label)
    return f"{start} {_against_the_rest(board, label)}".rstrip()


def _in_hundreds(board: Board, label: str) -> str:
    words = board.data.words
    whole = 100 if board.score(label, HIT_RATE) >= 0.05 else 1000

    def count(row: str) -> int:
        return round(whole * board.score(row, HIT_RATE))

    sentence = f"With {label}, {count(label)} of {whole:,} {words.user}s {words.did} something from their list"
    floors = [row for row in _floors_to_show(board) if row != label]
    if floors:
        sentence += ", against " + " and ".join(f"{count(row)} with {_FLOORS[row].format(words)}" for row in floors)
    counted_users = len(board.user_sums(label, HIT_RATE).counts)
    whom = f"known {words.user}s " if board.protocol.known_users else ""
    what = _FOUND.get(candidate_kind(board.protocol.candidates)[0].name, "anything")
    among = f"{counted_users:,} {whom}who {words.did} {what} in the part that was held back"
    return f"{sentence}. That is among the {among}."


def _floors_to_show(board: Board) -> list[str]:
    """The one that everybody knows, and the best: a lead over the first alone may be worth nothing."""
    best = [row for row in board.ranked if row in _FLOORS][:1]
    return [row for row in dict.fromkeys(["popularity", *best]) if row in board.ranked]


def _usual_miss(board: Board, label: str) -> str:
    low, high = board.split_records[0].scale
    sentence = f"On a scale of {low:g} to {high:g}, {label} missed by {board.score(label, MAE):.3g} on average"
    if label != "global-mean" and "global-mean" in board.ranked:
        sentence += f", against {board.score('global-mean', MAE):.3g} for always guessing the mean"
    return f"{sentence}."


def _against_the_rest(board: Board, label: str) -> str:
    best, *others = board.ranked
    if not others:
        return ""
    at_the_top = [row for row in board.ranked if board.score(row) == board.score(best)]
    if label in at_the_top and len(at_the_top) > 1:
        return f"{in_words(at_the_top)} scored the same."
    if label != best:
        is_worse = board.standing(label) == "worse"
        return f"{best} did better, {'by more than chance would explain' if is_worse else 'but that may be chance'}."
    if rivals := [row for row in others if board.standing(row) != "worse"]:
        return f"It did best, but its lead over {in_words(rivals)} may be chance."
    return "It did best, and its lead over every other method is more than chance would explain."


def add_examples(page: Page, shown: Leaderboard) -> None:
    """Of the last split, which by time is the latest."""
    board, words = shown.board, shown.board.data.words
    split = board.splits[-1]
    examples, labels = board.record.splits[split].examples, _leading_rows(shown)
    if not (examples and labels and board.has_winner):
        return
    page.heading(f"Three {words.user}s and their lists" if len(examples) == 3 else "Some lists", 3)
    page.say(
        f"They were drawn at random from those with short, usual and long histories. {HIT} marks what they "
        f"{words.did} among the {words.row}s that were held back."
    )
    for letter, example in zip("ABC", examples, strict=False):
        page.heading(f"{words.user.capitalize()} {letter}", 4)
        page.table(_example_table(board, split, example, labels), wraps=True)


def _leading_rows(shown: Leaderboard) -> list[str]:
    """With popularity last, to show what the others add."""
    board = shown.board
    if not board.data.cuts or not board.ranked:
        return []
    able = board.rows_with(HIT_RATE)
    leaders = [label for label in dict.fromkeys([shown.reference, *board.ranked]) if label in able]
    floor = ["popularity"] if "popularity" in able else []
    return list(dict.fromkeys([*leaders[: _MOST_LISTS - len(floor)], *floor]))


def _example_table(board: Board, split: int, example: Example, labels: list[str]) -> pd.DataFrame:
    record, names = board.record, board.record.splits[split].item_names
    truth, item_ids = record.truth(split), record.hidden[split].item_ids
    hits = truth.items[(truth.user_rows == example.place) & (truth.values >= truth.good)]
    columns = [[names.get(item, item) for item in example.history]]
    for label in labels:
        number = next(number for number in board.job_numbers[label] if record.jobs[number].split == split)
        lists = record.answers[number].lists
        assert lists is not None
        listed = [item for item in lists[example.place, : min(truth.top, _LONGEST_LIST)] if item != NO_ITEM]
        texts = (names.get(str(item_ids[item]), str(item_ids[item])) for item in listed)
        columns.append([f"{HIT} {text}" if item in hits else text for item, text in zip(listed, texts, strict=True)])
    part = "latest" if example.is_by_time else "top"
    had = "What they had had" if example.rows == len(example.history) else f"The {part} of their {example.rows:,}"
    return pd.DataFrame(zip_longest(*columns, fillvalue=""), columns=[had, *labels])
