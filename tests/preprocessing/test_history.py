"""Summaries of histories, against pandas."""

import numpy as np
import pandas as pd
import pytest

from milcli.api import inputs
from milcli.preprocessing.history import History

START, CUTOFF = pd.Timestamp("2024-01-01"), pd.Timestamp("2024-06-01")


def summaries(frame, **options):
    dataset = inputs.read([frame], inputs.reading_of(options, None))
    history = History.fit(dataset)
    return history, pd.DataFrame(history.transform(dataset), dataset.ids, history.names).sort_index()


def events(seed=0):
    random = np.random.default_rng(seed)
    bag = np.arange(30).repeat(6)
    days = np.concatenate([random.choice(140, 6, replace=False) for _ in range(30)])
    rows = {"bag": [f"b{each:02}" for each in bag], "label": bag % 2, "date": START + pd.to_timedelta(days, "D")}
    return pd.DataFrame(rows | {"kind": random.choice(["cash", "card"], 180), "amount": random.normal(50, 10, 180)})


def test_summaries_are_those_of_pandas():
    frame = events().sort_values("date")
    history, found = summaries(frame, cutoff=f"{CUTOFF:%Y-%m-%d}")
    frame = frame.assign(age=(CUTOFF - frame.date).dt.days)
    bags, days = frame.groupby("bag"), history.half_lives[1]
    decayed = bags.apply(lambda own: own.amount.ewm(halflife=pd.Timedelta(days=days), times=own.date).mean().iloc[-1])
    expected = {
        "last amount": bags.amount.last(),
        "first amount": bags.amount.first(),
        "spread of amount": bags.amount.std(ddof=0),
        "trend of amount": bags.apply(lambda own: np.polyfit(-own.age, own.amount, 1)[0] * own.age.std(ddof=0)),
        f"mean amount lately (half-life {days:.0f} days)": decayed,
        "days since the last row": bags.age.min(),
        "longest gap between rows": bags.age.apply(lambda ages: -ages.diff().min()),
        "last gap between rows": bags.age.apply(lambda ages: -ages.diff().iloc[-1]),
        "share of kind=cash": bags.kind.apply(lambda kinds: (kinds == "cash").mean()),
        "whether kind=card came last": bags.kind.last() == "card",
    }
    for name, values in expected.items():
        assert found[name].tolist() == pytest.approx(values.astype(float).tolist(), rel=1e-4, abs=1e-5), name


def test_the_order_of_the_file_changes_nothing_even_where_dates_tie():
    frame = events().assign(date=lambda each: each.date.dt.to_period("M").dt.start_time)
    pd.testing.assert_frame_equal(summaries(frame)[1], summaries(frame.sample(frac=1, random_state=1))[1])


def test_a_long_table_is_summed_up_by_parameter_without_dates():
    frame = events().drop(columns="date").assign(kind=["pulse", "sodium", "pulse"] * 60)
    frame["amount"] += 90 * (frame.kind == "sodium")
    expected = frame[frame.kind == "pulse"].groupby("bag").amount.max()
    assert summaries(frame)[1]["highest amount where kind=pulse"].tolist() == pytest.approx(expected.tolist())


def test_an_ordinary_table_without_dates_has_no_history():
    assert History.fit(inputs.read([events().drop(columns="date")], inputs.reading_of({}, None))) is None
