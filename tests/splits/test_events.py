"""A split cuts events, and nothing after a cut in time changes anything before it."""

import pickle
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import START, cli, make_log, run_here, triples, write

import bench
from bench.core.events import by_user_and_time
from bench.experiment.plan import Plan
from bench.experiment.problem import load_problems
from bench.experiment.progress import Progress
from bench.experiment.settings import Settings
from bench.jobs.inputs import Inputs

DAY = 86_400
CUT = START + 70 * DAY


def splits(data, **options):
    (problem,) = load_problems(Plan([], Settings.of({"data": data, **options})), Progress(quiet=True))
    return list(problem.splits())


def log(*rows):
    return pd.DataFrame(rows, columns=["user", "item", "rating", "timestamp"])


def events_of(ratings):
    events = ratings.events
    columns = ratings.user_ids[events.users], ratings.item_ids[events.items], events.values, events.times
    return list(zip(*(column.tolist() for column in columns), strict=True))


MILK = log(
    ("ann", "milk", 2, "2020-01-10"),
    ("ann", "milk", 3, "2020-06-10"),
    ("ann", "tea", 1, "2020-06-11"),
    ("bo", "tea", 1, "2020-01-12"),
)


def test_what_was_bought_before_the_cut_trains_and_is_a_repeat_afterwards():
    (split,) = splits(MILK, implicit=True, at="2020-03-01")
    assert triples(split.train) == [("ann", "milk", 2), ("bo", "tea", 1)]
    assert triples(split.test) == [("ann", "tea", 1)] and split.tally.set_aside == {"repeats": 1}
    (split,) = splits(MILK, implicit=True, at="2020-03-01", candidates="all")
    assert triples(split.test) == [("ann", "milk", 3), ("ann", "tea", 1)]


def test_a_later_rating_does_not_replace_one_before_the_cut():
    frame = log(("ann", "up", 5, 1), ("ann", "up", 1, 9), ("bo", "up", 4, 2), ("bo", "it", 4, 8))
    for least in (None, 4):
        assert triples(splits(frame, at=5, min_rating=least)[0].train) == [("ann", "up", 5), ("bo", "up", 4)]


def model_input(split):
    train = Inputs.of(split).train
    plain = {field.name: getattr(train, field.name) for field in fields(train)}
    features = [plain.pop(name) for name in ("user_features", "item_features")]
    plain |= {"log": None, "events": events_of(train), "features": [f if f is None else f.to_dict() for f in features]}
    return repr({name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in plain.items()})


@given(
    seed=st.integers(0, 999),
    options=st.fixed_dictionaries(
        {},
        optional={
            "implicit": st.just(True),
            "core": st.just(2),
            "min_rating": st.sampled_from([2, 5]),
            "ordered": st.just(True),
            "horizon": st.just("20d"),
            "users": st.just(30),
            "item_features": st.just(pd.DataFrame({"item": ["i1", "i28", "i40", "x"], "price": [1, 2, 3, 4]})),
        },
    ),
)
def test_changing_the_events_after_a_cut_changes_no_models_input(seed, options):
    assume(not (options.get("core") and options.get("min_rating") == 5))  # too little would be left
    first, other = make_log(seed=seed), make_log(90, 45, 2500, seed + 1)
    second = pd.concat([first[first["timestamp"] < CUT], other[other["timestamp"] >= CUT]])
    before, after = (splits(frame, at=CUT, **options)[0] for frame in (first, second))
    assert model_input(before) == model_input(after)
    assert triples(before.test) != triples(after.test)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"implicit": True}, {"top": 5}])
def test_nor_does_it_change_any_list_or_prediction(options):
    first = make_log()
    strangers = pd.DataFrame({"user": ["a", "u0"], "item": ["i0", "a"], "rating": 5, "timestamp": CUT + DAY})
    runs = [
        run_here(all=True, data=frame, at=CUT, seeds=1, **options) for frame in (first, pd.concat([first, strangers]))
    ]
    for results, folder in zip(runs, "ab", strict=True):
        assert results.ok
        results.save(folder)
    for job in runs[0].manifest["jobs"]:
        for name in filter(None, (job.get("ranking"), job.get("predictions"))):
            before, after = (pd.read_parquet(f"{folder}/{name}") for folder in "ab")
            both = before.merge(after, on=[column for column in before if column != "prediction"])
            assert len(both) == len(before), name
            if "prediction" in before:  # BLAS rounds a float32 otherwise in a batch of another size
                np.testing.assert_allclose(both["prediction_x"], both["prediction_y"], rtol=1e-6, err_msg=name)


@given(st.integers(0, 999), st.booleans(), st.booleans())
def test_events_are_the_files_rows_by_user_and_time(seed, implicit, ordered):
    frame = make_log(8, 6, 60, seed, days=5).sample(frac=1, random_state=seed)
    found = bench.load(frame, implicit=implicit, ordered=ordered, quiet=True)
    keys = ["user", "timestamp"] + ([] if ordered else ["item", "rating"] if implicit else ["item"])
    expected = frame.sort_values(keys, kind="stable")
    assert events_of(found) == list(expected.itertuples(index=False, name=None))
    totals = expected.groupby(["user", "item"]).agg({"rating": "sum" if implicit else "last", "timestamp": "max"})
    assert found.to_frame().to_numpy().tolist() == totals.reset_index().to_numpy().tolist()
    for copy in (pickle.loads(pickle.dumps(found)), bench.load(found, quiet=True)):
        assert events_of(copy) == events_of(found) and copy.checksum == found.checksum
    keep = found.items % 2 == 0
    assert events_of(found.subset(keep)) == [row for row in events_of(found) if row[1] in found.item_ids[::2]]


@pytest.mark.parametrize("unit", [1, 0.001, 2**25])
def test_any_clock_gives_the_same_order(unit):
    rng = np.random.default_rng(0)
    users, times = np.sort(rng.integers(0, 2**20, 3000) * (rng.random(3000) < 0.5)), rng.integers(0, 2000, 3000) * unit
    assert by_user_and_time(users, times).tolist() == np.lexsort((times, users)).tolist()


def test_data_without_an_order_has_no_events(ratings):
    assert ratings.events is None


def test_ordered_stands_in_for_times():
    (split,) = splits(write("lists.txt", "1 5 3 4\n2 4 3\n3 9 8 7 3\n"), ordered=True, split="latest")
    assert triples(split.test) == [("1", "4", 1), ("2", "3", 1), ("3", "3", 1)]
    assert [row[1] for row in events_of(split.train)] == ["5", "3", "4", "9", "8", "7"]


def test_ties_on_the_last_day_fall_at_random_and_are_counted_unless_the_rows_are_ordered():
    frame = log(*((user, item, 1, min(item, 2)) for user in range(300) for item in (1, 3, 2)))
    (split,) = splits(frame, split="latest")
    assert split.tally.tied_users == 300 and split.test.item_counts[0] == 0 and min(split.test.item_counts[1:]) > 120
    assert "For 100% of the users (300), the latest rows share a moment" in run_here(data=frame, last=1).verdict
    (split,) = splits(frame, split="latest", ordered=True)
    assert split.tally.tied_users == 0 and split.test.item_counts.tolist() == [0, 300, 0]


def test_windows_run_from_midnight_to_midnight_and_train_on_all_before_them():
    frame = make_log()
    frame["timestamp"] += 3600
    for options, first in (({}, 70), ({"at": START + 50 * DAY}, 50)):
        for fold, split in enumerate(splits(frame, implicit=True, horizon="10d", folds=3, candidates="all", **options)):
            start = START + (first + 10 * fold) * DAY
            assert split.window[0] == start and split.train.n_events == (frame["timestamp"] < start).sum()
            assert split.test.n_events == frame["timestamp"].between(start, start + 10 * DAY).sum()


def test_a_backtest_says_in_how_many_windows_the_winner_won():
    results = run_here("ranking-knn:k=9,popularity=0.3", data=make_log(), implicit=True, horizon="15d", folds=3)
    assert "ranking-knn:k=9,popularity=0.3 won 3 of the 3 windows" in results.verdict
    report = (results.save("out") / "report.md").read_text()
    assert "windows.png" in report and "2020-02-25" in report
    assert bench.open_run("out").verdict == results.verdict


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--horizon 30", "needs a unit"),
        ("--horizon soon", "such as 30d"),
        ("--horizon 60d --folds 2", "no row before the window"),
        ("--horizon 9d --at 2020-04-01 --folds 3", "no row in the window"),
        ("--horizon 9d --split latest", "--horizon would do nothing"),
        ("--horizon 9d --test-size 0.1", "--test-size would do nothing"),
        ("--at 2020-03-01 --folds 2", "without --horizon"),
        ("--drop-overlap", "no test file"),
        ("--candidates again", "hides all the events of a pair together"),
        ("--candidates hidden", "each is a hit"),
        ("--candidates sampled", "sampled:100"),
        ("--candidates al", "did you mean 'all'"),
        ("--items x,y", "none of the ids of --items"),
    ],
)
def test_an_option_that_cannot_be_applied_is_refused(flags, words):
    make_log().to_csv("log.csv", index=False)
    done = cli("split", "--data", "log.csv", "--implicit", *flags.split())
    assert done.status == 2 and words in done.err, done.err


def test_a_matrix_has_no_order():
    with pytest.raises(bench.BenchError, match="is a matrix"):
        bench.load(np.arange(1.0, 26).reshape(5, 5), ordered=True)


def test_a_test_file_asks_the_question_that_it_amounts_to():
    frame = make_log().drop_duplicates(["user", "item"])
    frame["timestamp"] += np.arange(len(frame))
    hidden = {
        "temporal": frame["timestamp"] >= CUT,
        "latest": ~frame["user"].duplicated(keep="last") & frame["user"].duplicated(),
        "new-items": frame["item"] == "i3",
        "": np.arange(len(frame)) % 5 == 0,
    }
    for kind, is_hidden in hidden.items():
        assert splits(frame[~is_hidden], test=frame[is_hidden])[0].train.question.split == kind


def test_an_overlap_is_refused_with_its_remedy():
    train, test = log((1, "a", 1, 1), (1, "b", 5, 1)), log((1, "a", 2, 1), (1, "c", 5, 1))
    with pytest.raises(bench.BenchError, match="--drop-overlap"):
        splits(train, test=test)
    assert triples(splits(train, test=test, drop_overlap=True)[0].test) == [("1", "c", 5)]


@pytest.mark.slow
@pytest.mark.parametrize(("candidates", "ndcg"), [("new", 0.038), ("all", 0.087)])
def test_the_gift_shop_has_its_reference_counts_and_scores(real_data, candidates, ndcg):
    flags = f"--implicit --split temporal --at 2011-11-01 --known-users --candidates {candidates} --out out"
    done = cli("run", "popularity", "--data", real_data / "online-retail.zip", *flags.split())
    for words in ("397,924 events, 4,339 users, 3,665 items", "221,390 training", "67,721 hidden, from 1,909 users"):
        assert words in done.err
    assert "1,544 have" in done.err and ("22,309 repeats" in done.err) == (candidates == "new")
    scores = pd.read_csv("out/accuracy.csv", index_col="algorithm")["ndcg"]
    assert scores["popularity"] == pytest.approx(ndcg, abs=6e-4)


@pytest.mark.slow
def test_each_card_runs_under_its_own_protocol(real_data):
    beauty, coat, shop = (splits(name, top=5)[0] for name in ("amazon-beauty", "coat", "online-retail"))
    assert (beauty.train.question.split, len(beauty.test), beauty.train.ordered) == ("latest", 22_363, True)
    assert (coat.train.question.candidates, len(coat.train), len(coat.test)) == ("hidden", 6960, 4640 - 366)
    assert shop.window and shop.train.log is not None


@pytest.mark.parametrize(
    ("options", "is_shown"),
    [
        ({}, True),
        ({"split": "latest", "top": 10}, True),
        ({"last": 2}, False),
        ({"candidates": "sampled:5"}, False),
        ({"core": 2}, False),
    ],
)
def test_a_cards_published_scores_are_shown_only_under_its_own_protocol(options, is_shown):
    make_log().to_csv("log.csv", index=False)
    card = write(
        "shop.toml", 'file = "log.csv"\nimplicit = true\n[run]\nsplit = "latest"\npublished = { Theirs = 0.5 }'
    )
    assert ("Theirs (published)" in repr(run_here("popularity", data=card, **options))) == is_shown
