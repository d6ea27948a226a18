"""Writes out times as people do, to fill an example's {when}, {date} or {year}."""

import calendar
import re
from dataclasses import dataclass

SLOT = re.compile(r"\{(when|date|year)\}")

# Parts of a year, each with the first month that it can mean. A season depends on the hemisphere.
PARTS = [("Q1", 1), ("Q2", 4), ("Q3", 7), ("Q4", 10), ("the first quarter of", 1), ("the second quarter of", 4),
         ("the third quarter of", 7), ("the fourth quarter of", 10), ("the last quarter of", 10), ("early", 1),
         ("mid", 5), ("late", 9), ("the end of", 11), ("the start of", 1), ("the first half of", 1),
         ("the second half of", 7), ("spring", 3), ("the summer of", 6), ("summer", 6), ("autumn", 9),
         ("the fall of", 9), ("winter", 1), ("Christmas", 12), ("the year", 0), ("fiscal", 0)]


@dataclass(frozen=True)
class Mention:
    text: str
    year: int
    month: int  # 0 when none is stated

    @property
    def last_digit(self):
        return self.text.index(str(self.year)) + 3


def any_year(rng):
    low, high = rng.choices([(2010, 2040), (1900, 2099), (1000, 1899), (2100, 2999)], [10, 9, 1, 1])[0]
    return rng.randint(low, high)


def mention(rng, slot, year, month=None):
    """With `month`, the text states that month."""
    if slot == "year" or (month is None and rng.random() < 0.35):
        return Mention(f"{preposition(rng, slot)}{year}", year, 0)
    if month is None and rng.random() < 0.2:
        part, first = rng.choice(PARTS)
        return Mention(f"{preposition(rng, slot)}{part} {year}", year, first)
    month = month or rng.randint(1, 12)
    name = rng.choice([calendar.month_name[month]] * 3 + [calendar.month_abbr[month], calendar.month_abbr[month] + "."])
    day = rng.randint(1, 28)
    nth = f"{day}{'th' if 10 < day < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
    plain_day = rng.randint(13, 28)  # cannot be taken for a month
    months = [f"{name} {year}"] * 5 + [f"{name} of {year}", f"{name}, {year}", f"{year}-{month:02}", f"{month:02}/{year}"]
    days = [f"{name} {day}, {year}", f"{name} {nth}, {year}", f"{name} {day} {year}", f"{day} {name} {year}",
            f"the {nth} of {name} {year}", f"{year}-{month:02}-{day:02}", f"{year}/{month:02}/{day:02}",
            f"{month}/{plain_day}/{year}", f"{plain_day}/{month:02}/{year}", f"{plain_day}.{month:02}.{year}"]
    if rng.random() < 0.6:
        return Mention(preposition(rng, slot) + rng.choice(months), year, month)
    return Mention(("on " if slot == "when" else "") + rng.choice(days), year, month)


def preposition(rng, slot):
    return rng.choice(["in "] * 5 + ["during "]) if slot == "when" else ""


def fill(rng, text):
    return SLOT.sub(lambda slot: mention(rng, slot[1], any_year(rng)).text, text)
