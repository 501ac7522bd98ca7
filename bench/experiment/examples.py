"""A few users whose histories and lists a report shows."""

from collections.abc import Mapping

import numpy as np

from bench.core.pairs import NO_ITEM
from bench.results.record import Example, Record
from bench.splits.split import Split

_USERS, _HISTORY = 3, 10


def examples_of(split: Split, seed: int) -> list[Example]:
    """One each with a short, a usual and a long history. They are drawn before any list is made, so flatter none."""
    train, test = split.train, split.test
    has_a_hit = np.bincount(test.users[test.values >= train.least_hit], minlength=test.n_users) > 0
    users = np.random.default_rng(seed).permutation(np.flatnonzero(has_a_hit & (train.user_counts > 0)))
    users = users[np.argsort(train.user_counts[users], kind="stable")]
    places = {len(users) * step // (_USERS + 1) for step in range(1, _USERS + 1)}
    return [_example(split, int(users[place])) for place in sorted(places) if place < len(users)]


def _example(split: Split, user: int) -> Example:
    train = split.train
    rows = np.arange(*np.searchsorted(train.users, [user, user + 1]))
    weights = train.values if train.times is None else train.times
    shown = rows[np.argsort(-weights[rows], kind="stable")[:_HISTORY]]
    history = [str(item) for item in train.item_ids[train.items[shown]].tolist()]
    place = int(np.count_nonzero(split.test.user_counts[:user]))
    return Example(place, history, len(rows), is_by_time=train.times is not None)


def names_for_examples(record: Record, split: int, names: Mapping[str, str]) -> dict[str, str]:
    """Only those of the items that the examples can show."""
    examples, item_ids = record.splits[split].examples, record.hidden[split].item_ids
    shown = {item for example in examples for item in example.history}
    for number, answer in record.answers.items():
        if record.jobs[number].split == split and answer.lists is not None:
            listed = answer.lists[[example.place for example in examples], : record.data_of(split).top]
            shown.update(map(str, item_ids[listed[listed != NO_ITEM]].tolist()))
    return {item: names[item] for item in sorted(shown) if item in names}
