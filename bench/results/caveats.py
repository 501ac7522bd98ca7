"""What a reader has to know before trusting a board's standings. Every output carries all of these."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bench.core.errors import counted, in_words, one_line
from bench.metrics.statistics import LEVEL
from bench.results.board import Board
from bench.results.slices import best_among_known_users
from bench.splits.candidates import candidate_kind
from bench.splits.given import most_ratings_unscored
from bench.splits.posing import OUTSIDE_CORE, REPEATS

_MANY_UNSCORED = 0.1  # of the test users
_FEW = 0.005  # a share that would show as 0%
_FAMILIES = ("svd", "neighbours")


@dataclass(frozen=True)
class Caveat:
    fact: str
    bars_a_family_claim: bool = False
    advice: str = ""  # for whoever runs it, and so left out of a paper's caption

    @property
    def words(self) -> str:
        return f"{self.fact}; {self.advice}." if self.advice else f"{self.fact}."


def caveats_of(board: Board) -> tuple[Caveat, ...]:
    kinds = _OF_ROWS + _OF_THE_QUESTION if board.ranked else (_missing_rows,)
    return tuple(caveat for kind in kinds for caveat in kind(board))


def _nothing_was_found(board: Board) -> Iterator[Caveat]:
    if board.has_winner:
        return
    hidden = [board.record.hidden[split] for split in board.splits]
    if board.has_only_newcomers:
        cause = "no scored user has a training row, so every row gave the same list"
        advice = "see whether the two sides spell ids alike"
    elif not any(part.item_ratings.any() for part in hidden):
        cause = "no hidden item has a training row"
        advice = "see whether the two sides spell ids alike. New items need --item-features"
    else:
        cause = f"no list holds a hit. Lists of {board.data.top} may be too short for so few hidden rows"
        advice = "raise --top"
    yield Caveat(f"The likely cause: {cause}", bars_a_family_claim=True, advice=advice)


def _missing_rows(board: Board) -> Iterator[Caveat]:
    """A missing recipe is no loss to a family that has a stronger row."""
    for outcome, labels in board.missing.items():
        bars = any(board.family(label) in _FAMILIES and not _is_outclassed(board, label) for label in labels)
        yield Caveat(f"Missing from the standings: {', '.join(labels)} ({outcome})", bars)


def _is_outclassed(board: Board, label: str) -> bool:
    best = board.best_of(board.family(label))
    return bool(board.jobs[label][0].recipe_of and best and not board.jobs[best][0].method_of)


def _weak_opponent(board: Board) -> Iterator[Caveat]:
    if not (board.champions and board.has_winner):
        return
    behind, floor = board.champions[1], board.best_of("floor")
    job = board.jobs[behind][0]
    if floor and (gap := board.behind(behind, floor)).value > 0:
        standing = "loses to" if gap.p < LEVEL else "does not beat"
        yield Caveat(f"{behind} {standing} the floor {floor}, so it is too weak to stand for its family", True)
    elif author := job.recipe_of or job.method_of:
        words = f"{behind} is only {author}'s {'recipe' if job.recipe_of else 'method, with other settings'}"
        rivals = [board.jobs[label][0] for label in board.jobs if board.family(label) == job.family]
        has_more = not board.record.manifest.settings.all and all(rival.method_of for rival in rivals)
        yield Caveat(words, advice="--all has stronger models of its family" if has_more else "")
    if floor is None:
        yield Caveat("No floor, such as baseline, ran to show that both families were well represented")


def _one_seed(board: Board) -> Iterator[Caveat]:
    if len(board.ranked) > 1 and (untried := [label for label in sorted(board.ranked) if board.has_one_seed(label)]):
        fact = f"Only one seed of {in_words(untried)} was tried on each split"
        yield Caveat(fact, advice="--seeds 3 would rule out its luck")


def _unequal_tuning(board: Board) -> Iterator[Caveat]:
    manifest = board.record.manifest
    models = [label for label in board.ranked if label in board.timed and board.jobs[label][0].role == "model"]
    tuned = [label for label in models if any(job.tuned for job in board.jobs[label])]
    if manifest.settings.tune:
        if untuned := [label for label in models if label not in tuned]:
            yield Caveat(f"Not tuned, for lack of a space to search: {', '.join(untuned)}")
        if tuned and (manifest.settings.seeds or 1) == 1 and board.protocol.repeats == 1:
            yield Caveat("Each search ran once, so its own luck is not in the tests", advice="--seeds 3 repeats it")
        return
    searched = sorted(label for label in models if board.jobs[label][0].validated)
    as_typed = sorted(label for label in models if label in manifest.code and label not in searched)
    if as_typed and board.ranked[0] in searched:
        whose = "its" if len(searched) == 1 else "their"
        fact = f"{in_words(searched)} chose {whose} settings on validation data, and {in_words(as_typed)} did not"
        yield Caveat(fact, advice="--tune 20 gives every row a search")


def _unequal_inputs(board: Board) -> Iterator[Caveat]:
    by_inputs: dict[str, list[str]] = {}
    for label, inputs in board.further_inputs.items():
        by_inputs.setdefault(in_words(inputs), []).append(label)
    if by_inputs:
        parts = (f"{', '.join(labels)} used {inputs}" for inputs, labels in by_inputs.items())
        yield Caveat(f"Some rows had more to go on than others: {'; '.join(parts)}")


def _outside_rows(board: Board) -> Iterator[Caveat]:
    outside = [label for label in board.ranked if label not in board.timed]
    if outside:
        yield Caveat(f"Made outside, so not timed, and not checked for leaks or a lucky seed: {', '.join(outside)}")
    for label in outside:
        if gaps := board.gaps_in(label):
            yield Caveat(f"{label} is incomplete: {gaps}")


def _unscored_users(board: Board) -> Iterator[Caveat]:
    scored = sum(split.scored_users for split in board.split_records)
    tested = scored + sum(split.unscored_users for split in board.split_records)
    if scored < (1 - _MANY_UNSCORED) * tested:
        least = most_ratings_unscored(board.protocol.given)
        yield Caveat(
            f"This is only about users with more than {least} ratings, who are {scored / tested:.0%} of the test users "
            f"({tested - scored:,} went unscored)",
            advice="--split random --folds 5 scores everyone",
        )


def _outside_the_core(board: Board) -> Iterator[Caveat]:
    splits = [split for split in board.split_records if split.repeat == 0]
    outside = sum(split.tally.set_aside.get(OUTSIDE_CORE, 0) for split in splits)
    rows = sum(split.tally.rows for split in splits)
    if outside > _MANY_UNSCORED * rows:
        scored, tested = sum(split.scored_users for split in splits), sum(split.tally.users for split in splits)
        yield Caveat(
            f"This is only about the past's --core: {outside / rows:.0%} of the hidden rows ({outside:,}) lie outside "
            f"it, and {scored:,} of the {tested:,} test users were scored"
        )


def _newcomers(board: Board) -> Iterator[Caveat]:
    new = sum(split.new_users or 0 for split in board.split_records)
    if not (new and board.has_winner):
        return
    share = new / sum(split.scored_users for split in board.split_records)
    words = f"{share:.0%} of the scored users" if share > _FEW else counted(new, "scored user(s)")
    words += " had no training row"
    words += ", and got one shared list from every row" if board.metric.needs == "lists" else ""
    if (best := best_among_known_users(board)) not in (None, board.ranked[0]):
        words += f"; among the others {best} has the best {board.metric.label}"
    yield Caveat(words, advice="--known-users leaves the newcomers out")


def _repeats(board: Board) -> Iterator[Caveat]:
    tallies = [split.tally for split in board.split_records if split.repeat == 0]
    if repeats := sum(tally.set_aside.get(REPEATS, 0) for tally in tallies):
        share = repeats / sum(tally.rows for tally in tallies)
        flag = "--candidates all" if board.data.cuts else "--candidates all, with --top,"
        fact = f"Repeats, {share:.1%} of the hidden rows ({repeats:,}), were set aside"
        yield Caveat(fact, advice=f"{flag} scores them too")


def _sampled_candidates(board: Board) -> Iterator[Caveat]:
    if candidate_kind(board.protocol.candidates)[0].takes_count:
        words = board.candidates_in_words
        yield Caveat(f"Lists were made from {words}, which can put methods in another order than all items do")


def _ties_in_time(board: Board) -> Iterator[Caveat]:
    tally = board.split_records[0].tally
    if tally.tied_users:
        yield Caveat(
            f"For {tally.tied_users / tally.users:.0%} of the users ({tally.tied_users:,}), the latest rows share a "
            "moment, and which were hidden was drawn at random",
            advice="--ordered takes the file's order",
        )


def _failed_seeds(board: Board) -> Iterator[Caveat]:
    for label in board.ranked:
        if failure := next((job.seed_failure for job in board.jobs[label] if job.seed_failure), ""):
            yield Caveat(f"{label} failed {one_line(failure, 100)}")


_Kinds = tuple[Callable[[Board], Iterator[Caveat]], ...]
_OF_ROWS: _Kinds = (
    _nothing_was_found,
    _missing_rows,
    _weak_opponent,
    _one_seed,
    _failed_seeds,
    _unequal_tuning,
    _unequal_inputs,
    _outside_rows,
)
_OF_THE_QUESTION: _Kinds = (
    _unscored_users,
    _outside_the_core,
    _newcomers,
    _repeats,
    _sampled_candidates,
    _ties_in_time,
)
