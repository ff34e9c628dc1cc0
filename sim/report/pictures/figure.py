"""A timeline as a matplotlib figure. It never touches pyplot, so it needs no display."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import StrMethodFormatter

from sim.report.pictures.layout import COLOURS, FAULT, HEADER, INK, SIGNAL, Bar, PictureLayout
from sim.timing.timeline import State

WIDTH, MARGINS = 11.0, 1.3  # inches
SMALL = 7.5  # points
CHARACTERS_ACROSS, LABEL_TIERS = 155, 3
MOST_NOTES = 3
CROWD = 60  # more phases than this are drawn faintly
LITERAL: dict[str, Any] = {"parse_math": False}  # names come from users' files


def _boxes(bars: list[Bar], **style: Any) -> PolyCollection:
    corners = [
        [
            (x, bar.y + side * bar.height / 2)
            for x, side in ((bar.start, -1), (bar.end, -1), (bar.end, 1), (bar.start, 1))
        ]
        for bar in bars
    ]
    return PolyCollection(corners, **style)


class _Drawing:
    def __init__(self, layout: PictureLayout, axes: Axes, start: float, end: float) -> None:
        self.layout, self.axes, self.start, self.end = layout, axes, start, end
        self.character = (end - start) / CHARACTERS_ACROSS
        self.legend: list[Artist] = []

    def _key(self, label: str, **style: Any) -> None:
        self.legend.append(Line2D([], [], label=label, **style))

    def _text(self, x: float, y: float, text: str, colour: str, **style: Any) -> None:
        self.axes.text(x, y, text, color=colour, size=SMALL, va="center", clip_on=True, **LITERAL, **style)

    def bars(self) -> None:
        shown = [bar for bar in self.layout.bars if bar.end >= self.start and bar.start <= self.end]
        for state, colour in COLOURS.items():
            if bars := [bar for bar in shown if bar.state is state and not bar.is_open]:
                self.axes.add_collection(_boxes(bars, color=colour, linewidth=0.3 * (state is State.RUNNING)))
                self.legend.append(Patch(color=colour, label=state.value))
        if stuck := [bar for bar in shown if bar.is_open]:
            style: dict[str, Any] = {
                "facecolor": "white",
                "edgecolor": FAULT,
                "hatch": "////",
                "linewidth": 0.6,
            }
            self.axes.add_collection(_boxes(stuck, **style))
            self.axes.plot([self.end] * len(stuck), [bar.y for bar in stuck], ">", color=FAULT, clip_on=False)
            self.legend.append(Patch(label="waits for ever", **style))
        for before, bar in zip([None, *stuck], stuck, strict=False):
            if before is None or before.label != bar.label or bar.y - before.y > 1:
                room = int((self.end - max(bar.start, self.start)) / self.character) - 3
                text = textwrap.shorten(bar.label, max(room, 20), placeholder="…")
                box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
                self._text(self.end - 1.5 * self.character, bar.y, text, FAULT, ha="right", bbox=box)

    def phases(self) -> None:
        phases = [p for p in self.layout.phases if p.release is None or self.start <= p.release <= self.end]
        if not phases:
            return
        strength = min(1, (CROWD / len(phases)) ** 0.7)
        releases = [[(p.release, p.top), (p.release, p.bottom)] for p in phases if p.release is not None]
        flights = [[(x, y), (p.release, y)] for p in phases if p.release is not None for x, y in p.arrivals]
        self.axes.add_collection(
            LineCollection(releases, color=INK, linewidth=0.9 * strength**0.5, alpha=strength)
        )
        self.axes.add_collection(
            LineCollection(flights, color=INK, linewidth=0.6, linestyle=":", alpha=strength)
        )
        dot: dict[str, Any] = {"marker": "o", "linestyle": "", "color": INK, "markerfacecolor": "white"}
        xs, ys = zip(*(point for phase in phases for point in phase.arrivals), strict=True)
        self.axes.plot(xs, ys, markersize=3.5 * strength**0.5, markeredgewidth=0.7 * strength, **dot)
        self._key("arrival", markersize=4, **dot)
        self._key("release", marker="|", markersize=10, linestyle="", color=INK)
        self._name_phases([(p.release, p.header, p.top, p.label) for p in phases if p.release is not None])

    def _name_phases(self, phases: list[tuple[float, float, float, str]]) -> None:
        """Above each release, in the highest tier with room. A name that finds none is left out."""
        taken: dict[tuple[float, int], float] = defaultdict(lambda: -float("inf"))
        for x, header, top, label in phases:
            width = (len(label) + 2) * self.character
            left = min(x, self.end - width)
            tier = next((tier for tier in range(LABEL_TIERS) if taken[header, tier] <= left), None)
            if tier is not None:
                taken[header, tier], y = left + width, header + HEADER * (tier + 0.7) / (LABEL_TIERS + 0.3)
                box = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}
                self._text(left + 0.3 * self.character, y, label, INK, bbox=box)
                self.axes.plot([x, x], [y - 0.25, top], color=INK, linewidth=0.4, alpha=0.5)

    def signals(self) -> None:
        if signals := [s for s in self.layout.signals if s.end[0] >= self.start and s.start[0] <= self.end]:
            lines, strength = [[s.start, s.end] for s in signals], min(1, (CROWD / len(signals)) ** 0.7)
            self.axes.add_collection(LineCollection(lines, color=SIGNAL, linewidth=0.8, alpha=strength))
            self._key("from issue to arrival", color=SIGNAL)

    def races(self) -> None:
        style: dict[str, Any] = {"color": FAULT, "marker": "X", "markersize": 9, "markeredgecolor": "white"}
        for race in self.layout.races:
            self.axes.plot(*zip(race.start, race.end, strict=True), linewidth=1.8, zorder=5, **style)
        if self.layout.races:
            self._key("data race", **style)


def draw(layout: PictureLayout, start: float = 0, end: float | None = None) -> Figure:
    end = layout.end if end is None else end
    notes = [f"data race: {race.label}" for race in layout.races[:MOST_NOTES]]
    stuck = [bar for bar in layout.bars if bar.is_open]
    first = {bar.label: bar.where for bar in reversed(stuck)}
    labels = list(dict.fromkeys(bar.label for bar in stuck))[:MOST_NOTES]
    notes += [f"deadlock: {first[label]}: {label}" for label in labels] + layout.remarks
    caption = "\n".join(textwrap.fill(note, CHARACTERS_ACROSS) for note in notes)
    row_height = 0.3 if layout.height < 16 else 0.2
    height = MARGINS + row_height * layout.height + 0.14 * len(caption.splitlines())
    figure = Figure(figsize=(WIDTH, height), dpi=130, layout="constrained")
    axes = figure.add_subplot(xlim=(start, end), ylim=(layout.height + 0.2, 0))
    drawing = _Drawing(layout, axes, start, end)
    for part in (drawing.bars, drawing.signals, drawing.phases, drawing.races):
        part()
    ticks = layout.rows + [(y + HEADER - 0.6, name) for y, name in layout.groups]
    axes.set_yticks([y for y, _ in ticks], [name for _, name in ticks])
    for label in axes.get_yticklabels()[len(layout.rows) :]:
        label.set_fontweight("bold")
    axes.tick_params(labelsize=8.5, left=False)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.set_xlabel(
        "cycles (estimated)" + (f"\n\n{caption}" if caption else ""), size=8.5, loc="left", **LITERAL
    )
    axes.set_title(layout.title, loc="left", size=10.5, weight="bold", pad=22, **LITERAL)
    axes.legend(
        handles=drawing.legend,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=9,
        frameon=False,
        fontsize=8,
        borderaxespad=0,
        columnspacing=1.2,
        handlelength=1.4,
    )
    return figure
