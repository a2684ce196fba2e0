"""Draws a history as SVG: who was struck, who was active, and how long each call took."""

import math
from collections.abc import Iterator
from html import escape

from .history import History
from .load import ROAMING

_LEFT, _TOP, _ROW, _PLOT_HEIGHT = 90, 40, 20, 200
_DECADES = range(-1, 5)  # of milliseconds
_ACTIVE, _FAULT, _CALL, _GRID = "#2e9e5b", "#d9480f", "#1c64b8", "#dddddd"


class _Drawing:
    def __init__(self, history: History) -> None:
        self._history = history
        self._start = min(call.start for call in history.calls)
        self._seconds = max(call.end for call in history.calls) - self._start
        self._span = min(max(self._seconds * 24, 1200), 30_000)
        struck = {member for fault in history.faults for member in fault.members}
        members = struck | {call.rm for call in history.calls if call.rm}
        self._rows = sorted(member for member in members if "client" not in member)
        self._floor = _TOP + _ROW * (len(self._rows) + 1) + _PLOT_HEIGHT

    def svg(self) -> str:
        width, height = _LEFT + self._span + 20, self._floor + 30
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
            'font-family="sans-serif" font-size="11">',
            '<rect width="100%" height="100%" fill="white"/>',
            f'<text x="{_LEFT}" y="20" word-spacing="2"><tspan fill="{_ACTIVE}">■ active</tspan> '
            f'<tspan fill="{_FAULT}">■ fault (point at it for its kind)</tspan> '
            f'<tspan fill="{_CALL}">● time that a call took</tspan> '
            '<tspan fill="gray">■ ZooKeeper has no leader</tspan></text>',
            *self._leaderless(),
            *self._axes(),
            *self._faults(),
            *self._terms(),
            *self._latencies(),
            "</svg>",
        ]
        return "\n".join(parts)

    def _x(self, time: float) -> int:
        return round(_LEFT + (time - self._start) / self._seconds * self._span)

    def _y(self, ms: float) -> int:
        decades = min(max(math.log10(ms), _DECADES[0]), _DECADES[-1]) - _DECADES[0]
        return round(self._floor - decades / (len(_DECADES) - 1) * _PLOT_HEIGHT)

    def _row_top(self, member: str) -> int:
        return _TOP + _ROW * self._rows.index(member)

    def _bar(self, y: int, start: float, end: float, colour: str, title: str) -> str:
        x, width = self._x(start), max(self._x(end) - self._x(start), 1)
        shape = f'x="{x}" y="{y}" width="{width}" height="{_ROW // 2 - 2}" fill="{colour}"'
        return f"<rect {shape}><title>{escape(title)}</title></rect>"

    def _axes(self) -> Iterator[str]:
        def rule(y: int, label: str, label_y: int) -> str:
            line = f'<path d="M{_LEFT} {y}h{self._span:.0f}" stroke="{_GRID}"/>'
            return f'{line}<text x="{_LEFT - 8}" y="{label_y}" text-anchor="end">{label}</text>'

        for member in self._rows:
            yield rule(self._row_top(member) + _ROW - 1, member, self._row_top(member) + 13)
        for ms in (10.0**decade for decade in _DECADES):
            yield rule(self._y(ms), f"{ms:,g} ms", self._y(ms) + 4)
        step = 5 * math.ceil(self._seconds / self._span * 20)
        for second in range(0, int(self._seconds) + 1, step):
            x = self._x(self._start + second)
            yield f'<path d="M{x} {_TOP}V{self._floor}" stroke="{_GRID}"/>'
            yield f'<text x="{x}" y="{self._floor + 16}" text-anchor="middle">{second} s</text>'

    def _leaderless(self) -> Iterator[str]:
        for start, end in self._history.leaderless:
            outline = f"M{self._x(start)} {_TOP}V{self._floor}H{self._x(end)}V{_TOP}"
            yield f'<path d="{outline}" fill="gray" opacity="0.2"/>'

    def _faults(self) -> Iterator[str]:
        for fault in self._history.faults:
            for member in set(fault.members) & set(self._rows):
                y = self._row_top(member) + _ROW // 2
                yield self._bar(y, fault.start, fault.end, _FAULT, str(fault))

    def _terms(self) -> Iterator[str]:
        """A term is drawn from its first answer to its last."""
        answers: dict[tuple[int, str], list[float]] = {}
        for call in self._history.calls:
            if call.answered and call.rm:
                answers.setdefault((call.epoch, call.rm), []).append(call.end)
        for (epoch, rm), times in answers.items():
            yield self._bar(
                self._row_top(rm) + 1, min(times), max(times), _ACTIVE, f"epoch {epoch}"
            )

    def _latencies(self) -> Iterator[str]:
        calls = (call for call in self._history.calls if call.client in ROAMING)
        dots = {(self._x(call.start), self._y(call.ms)) for call in calls}
        path = "".join(f"M{x} {y}h0" for x, y in sorted(dots))
        yield f'<path d="{path}" stroke="{_CALL}" stroke-width="3" stroke-linecap="round"/>'


def draw(history: History) -> str:
    return _Drawing(history).svg()
