"""A reader of scorecards, who has the file alone and does what it says."""

import csv
import io
import math
import re
from datetime import datetime, timedelta
from functools import cache

import numpy as np

EPOCH = datetime(1899, 12, 30)
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
SPAN = r"(`+) ?(.*?) ?\1(?!`)"


def names_in(text):
    return [name for _, name in re.findall(SPAN, text)]


@cache
def moment(text, part):
    """A number, or a date or a part of one as something that can be compared."""
    if part == "day of the week":
        day, _, time = text.partition(" ")
        return WEEKDAYS.index(day), time or "00:00"
    if part == "time of year":
        day, month, time = [*text.split(), "00:00"][:3]
        return (datetime.strptime(month, "%b").month - 3) % 12, int(day), time
    if part:
        return text
    return datetime.fromisoformat(text) if re.match(r"\d{4}-", text) else float(text)


class Reader:
    """`tables` has for each input and part its lines, as (kind, text, from, under, points)."""

    def __init__(self, text):
        self.tables = {}
        (self._read_markdown if text.startswith("#") else self._read_csv)(text)
        self.formulas = re.findall(r"`(\w+ = [^`]*)`", self.notes)
        whole = re.search(r"whole values of (.*)\. Round", self.notes)
        self.whole = names_in(whole[1]) if whole else []
        found = re.findall(r"subtract (\S+) until `(.*)` is from (\S+) to", self.notes)
        self.periods = {name: (float(low), float(period)) for period, name, low in found}

    def _read_markdown(self, text):
        self.notes, *sections = text.split("\n## ")
        for section in sections:
            title, _, _, _, *rows = section.strip().splitlines()
            rows = [[c.strip().replace("\\|", "|") for c in r[2:-2].split(" | ")] for r in rows]
            if title == "Start":
                self.start = np.array(rows[0][1:], int)
            elif title != "From the total":
                key = names_in(title)[0], title.rpartition("`")[2].removeprefix(", ")
                self.tables[key] = [self._line(text, points) for text, *points in rows]

    @staticmethod
    def _line(text, points):
        points = None if points[0] == "off the card" else np.array(points, int)
        if text.startswith("`"):
            return "category", names_in(text)[0], None, None, points
        kind = "empty" if text.startswith("empty") else "other" if text == "any other" else "band"
        return kind, text.removesuffix(", taken as empty"), None, None, points

    def _read_csv(self, text):
        _, *rows = csv.reader(io.StringIO(text))
        self.notes = "\n".join(row[-1] for row in rows if row[0] == "note")
        for kind, name, part, value, start, stop, *points, _ in rows:
            points = np.array(points, int) if points[0] else None
            if kind == "start":
                self.start = points
            elif kind != "note":
                line = kind, value.removeprefix("'"), start, stop, points
                self.tables.setdefault((name.removeprefix("'"), part), []).append(line)

    @staticmethod
    def _holds(line, x, part):
        _, text, start, stop, _ = line
        if start is None:
            start, stop, is_over, is_closed = _limits(text)
        else:
            is_over = is_closed = False
        low, high = (moment(each, part) if each else None for each in (start, stop))
        if part and not is_closed and high <= low:  # the end of a cycle
            high = None
        is_after = low is None or low < x or (low == x and not is_over)
        return is_after and (high is None or x < high or (x == high and is_closed))

    def _points(self, name, part, cell, lines):
        if cell is None or cell != cell or cell == "":
            return next(line[-1] for line in lines if line[0] == "empty")
        if lines[-1][0] == "other":
            text = cell if isinstance(cell, str) else f"{cell:g}"
            return next((e for e in lines if e[:2] == ("category", text)), lines[-1])[-1]
        if isinstance(cell, datetime) and part:
            spelling = {"time of day": "%H:%M", "day of the week": "%A %H:%M"}
            cell = moment(cell.strftime(spelling.get(part, "%d %b %H:%M")), part)
        elif not isinstance(cell, datetime):
            low, period = self.periods.get(name, (0, None))
            cell = low + (cell - low) % period if period else cell
            cell = math.floor(cell) if name in self.whole else cell
        (line,) = (e for e in lines if e[0] == "band" and self._holds(e, cell, part))
        return line[-1]

    def totals(self, rows, dates=()):
        """Rows by totals, with NaN for a row that is off the card."""
        found = np.tile(self.start.astype(float), (len(next(iter(rows.values()))), 1))
        for (name, part), lines in self.tables.items():
            for total, cell in zip(found, np.asarray(rows[name]).tolist(), strict=True):
                if name in dates and cell == cell:
                    cell = EPOCH + timedelta(minutes=round(cell * 1440))
                points = self._points(name, part, cell, lines)
                total += np.nan if points is None else points
        return found

    def predictions(self, totals, exposure=None):
        """Rows by values, or by the probabilities of the classes that have a total."""
        known = {"exp": np.exp, "max": np.maximum, "min": np.minimum, "exposure": exposure}
        is_apart, found = self.formulas[0].startswith("prediction"), []
        for at, total in enumerate(totals.T):
            steps, values = [self.formulas[at]] if is_apart else self.formulas, {"total": total}
            exec("\n".join(steps).replace("^", "**"), known, values)
            found.append(values[steps[-1].split()[0]])
        found = np.array(found).T
        return found / found.sum(axis=1, keepdims=True) if "weight" in values else found

    def stated(self, words):
        """The figures after these words, with a percentage as a share."""
        sentence = re.search(words + r"(.*?)(\. |\.?$)", self.notes, re.MULTILINE)[1]
        figures = re.findall(r"([-+.e\d]+)(%?) \(", sentence)
        return np.array([float(figure) / (100 if percent else 1) for figure, percent in figures])


@cache
def _limits(text):
    """A band's first and last value, whether it leaves out the first, and takes in the last."""
    if text == "any value":
        return "", "", False, False
    if found := re.fullmatch(r"(from|over|at least) (.*?)(?: to (under |before )?(.*))?", text):
        return found[2], found[4], found[1] == "over", not found[3]
    if found := re.fullmatch(r"(under|before|at most|up to) (.*)", text):
        return "", found[2], False, found[1] in ("at most", "up to")
    return text, text, False, True
