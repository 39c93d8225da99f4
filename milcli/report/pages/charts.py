"""Charts, as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.report.pages.html import Html, joined, note, tag
from milcli.report.summaries.sheet import shortened

COLOURS = ("#1f5fbf", "#e8710a", "#1b8a5a", "#b0309b", "#6b5bd2", "#8a6d1d", "#0e98a8", "#c5221f")
PLAIN = "plain model"  # the series of this name is grey, and lies under the others
GRID, GUIDE = "#eceff3", "#a9b1bd"
WIDTH, HEIGHT = 340, 280
BOTTOM, MARGIN = 42, 12  # the space under the plot, and on its other sides
DIGIT, ROW = 8, 16  # the width of a digit, and the height of a line of text

Points = tuple[Sequence[float] | Array, Sequence[float] | Array]  # across, and up


@dataclass(frozen=True)
class _Axis:
    ticks: Array
    start: float  # where the first tick is drawn
    stop: float

    @classmethod
    def over(cls, values: Array, start: float, stop: float) -> "_Axis":
        """Make an axis with a few round ticks that enclose the values."""
        low = values.min()
        span = np.ptp(values) or abs(low) or 1
        steps = 10 ** np.floor(np.log10(span / 5)) * np.array([1, 2, 5, 10])
        step = steps[np.argmax(steps * 5.5 >= span)]
        if values.dtype.kind == "i":
            step = max(step, 1)
        return cls(step * np.arange(np.floor(low / step + 1e-9), np.ceil((low + span) / step - 1e-9) + 1), start, stop)

    def __call__(self, values: Sequence[float] | Array) -> list[float]:
        return list(np.interp(values, self.ticks[[0, -1]], (self.start, self.stop)).round(1).tolist())

    def labels(self) -> list[tuple[float, str]]:
        return list(zip(self(self.ticks), (f"{tick:z,.6g}" for tick in self.ticks), strict=True))


def chart(
    series: Mapping[str, Points],
    across: str,
    up: str,
    guide: Points | None = None,
    up_to: Sequence[float] = (),
    lines: bool = True,
    dots: bool = False,
) -> Html:
    """Draw the series. `guide` is a dashed line to compare with, such as chance. The y axis includes `up_to`."""
    everything = [*series.values(), *([guide] if guide else [])]
    y = _Axis.over(np.concatenate([up_to, *(each[1] for each in everything)]), HEIGHT - BOTTOM, MARGIN)
    left = 2 * MARGIN + DIGIT * max(len(text) for _, text in y.labels())
    x = _Axis.over(np.concatenate([each[0] for each in everything]), left, WIDTH - 2 * MARGIN)
    inks = {name: GUIDE if name == PLAIN else colour for name, colour in zip(series, cycle(COLOURS))}
    parts = _frame(x, y, across, up)
    if guide:
        parts.append(tag("path", d=_line(x(guide[0]), y(guide[1])), stroke=GUIDE, stroke_dasharray="3 4"))
    for (xs, ys), colour in reversed(list(zip(series.values(), inks.values(), strict=True))):
        if lines:
            parts.append(tag("path", d=_line(x(xs), y(ys)), stroke=colour, stroke_width=2))
        if dots:
            parts.append(_dots(x(xs), y(ys), colour, 1 if lines else 0.4))
    return joined([_svg(parts, HEIGHT, f"{up} against {across}"), _key(inks) if len(inks) > 1 else None])


class Steps(NamedTuple):
    name: str
    colour: str
    curve: Mapping[str, Any]  # as in the `risk_groups` of an evaluation
    times: Array  # of every patient, sorted


def kaplan_meier(curves: Sequence[Steps], across: str) -> Html:
    """Draw each curve with its band and a mark for each censoring, and the numbers at risk under the ticks."""
    y = _Axis.over(np.array([0.0, 1.0]), HEIGHT - BOTTOM, MARGIN)
    x = _Axis.over(np.concatenate([[0.0], *(each.times for each in curves)]), 6 * MARGIN, WIDTH - 2 * MARGIN)
    parts = [*_frame(x, y, across, "share without the event"), tag("text", "Number at risk", x=0, y=HEIGHT + ROW)]
    for row, (name, colour, curve, times) in enumerate(curves, 2):
        xs = x(np.repeat([0, *curve["times"]], 2)[1:])
        line, lower, upper = (y(np.repeat([1, *curve[each]], 2)[:-1]) for each in ("survival", "lower", "upper"))
        band = _line(xs + xs[::-1], lower + upper[::-1])
        places = zip(x(curve["times"]), y(curve["survival"]), curve["censored"], strict=True)
        marks = "".join(f"M{at} {height - 4}v8" for at, height, censored in places if censored)
        parts.append(tag("path.band", d=band, style=f"fill:{colour}", fill_opacity=0.12))
        parts.append(tag("path", d=_line(xs, line), stroke=colour, stroke_width=2))
        parts.append(tag("path.censored", d=marks, stroke=colour))
        at_risk = len(times) - np.searchsorted(times, x.ticks)
        level = HEIGHT + row * ROW
        parts.append(tag("text", name, x=0, y=level, fill=colour))
        for place, count in zip(x(x.ticks), at_risk, strict=True):
            parts.append(tag("text", f"{count:,}", x=place, y=level, fill=colour, text_anchor="middle"))
    inks = {f"{name} risk: {curve['events']} events in {len(times)}": colour for name, colour, curve, times in curves}
    legend = note("Bands are 95% intervals, and upright marks are censorings.")
    return joined([_svg(parts, HEIGHT + (len(curves) + 1.5) * ROW, "Kaplan-Meier curves"), _key(inks), legend])


def strips(rows: Mapping[str, tuple[float, list[float]]], across: str) -> Html:
    """Draw a strip for each name: a mark at its overall value, and a dot at the value of each of its parts."""
    x = _Axis.over(np.concatenate([[whole, *parts] for whole, parts in rows.values()]), 2 * MARGIN, WIDTH - 2 * MARGIN)
    pitch = max(44, (HEIGHT - BOTTOM) // len(rows))
    drawn = [_across(x, across, MARGIN, pitch * len(rows))]
    for row, ((name, (whole, parts)), colour) in enumerate(zip(rows.items(), cycle(COLOURS))):
        middle = pitch * (row + 0.5) + 8
        drawn.append(tag("text", shortened(name, 40), x=x.start + 4, y=middle - 15, fill=colour))
        drawn.append(_dots(x(parts), (middle + np.linspace(-5, 5, len(parts))).tolist(), colour, 0.4))
        drawn.append(tag("path", d=f"M{x([whole])[0]} {middle - 10}v20", stroke=colour, stroke_width=3))
    return _svg(drawn, pitch * len(rows) + BOTTOM, across)


def _frame(x: _Axis, y: _Axis, across: str, up: str) -> list[Html]:
    parts = [_across(x, across, MARGIN, HEIGHT - BOTTOM)]
    for place, text in y.labels():
        parts.append(tag("path", d=f"M{x.start} {place}H{x.stop}", stroke=GRID))
        parts.append(tag("text", text, x=x.start - DIGIT, y=place + 4, text_anchor="end"))
    parts.append(tag("text", up, transform=f"translate(11 {(y.start + y.stop) / 2}) rotate(-90)", text_anchor="middle"))
    return parts


def _key(inks: Mapping[str, str]) -> Html:
    return tag("div.key", (tag("span", tag("i", style=f"background:{colour}"), name) for name, colour in inks.items()))


def _across(x: _Axis, title: str, top: float, bottom: float) -> Html:
    parts = [tag("text", title, x=(x.start + x.stop) / 2, y=bottom + 36, text_anchor="middle")]
    for place, text in x.labels():
        parts.append(tag("path", d=f"M{place} {top}V{bottom}", stroke=GRID))
        parts.append(tag("text", text, x=place, y=bottom + 17, text_anchor="middle"))
    return joined(parts)


def _line(xs: list[float], ys: list[float]) -> str:
    return "M" + "L".join(f"{x} {y}" for x, y in zip(xs, ys, strict=True))


def _dots(xs: list[float], ys: list[float], colour: str, opacity: float) -> Html:
    circles = (tag("circle", cx=x, cy=y, r=3) for x, y in zip(xs, ys, strict=True))
    return tag("g", circles, fill=colour, fill_opacity=opacity)


def _svg(parts: list[Html], height: float, label: str) -> Html:
    return tag("svg.chart", parts, viewBox=f"0 0 {WIDTH} {height}", role="img", aria_label=label)
