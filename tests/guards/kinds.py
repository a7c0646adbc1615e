"""Honest answers and runaways, as generators of text."""

import random
from datetime import datetime, timedelta
from itertools import count, islice

OPENING = "The clerk copied the list before noon, and sent the list to the clerk.\n"
WORDS = "oak elm fir ash yew birch larch maple cedar alder hazel rowan".split()
MONTHS = "janvier février mars avril mai juin juillet août septembre octobre novembre décembre"


def name(rng):
    return "".join(rng.choices("bcdfgklmnprstv", k=3)) + "".join(rng.choices("aeiouh", k=4))


def respelt(rng, word):
    at = rng.randrange(1, len(word))
    return word[:at] + rng.choice("aeinhst") + word[at + rng.randrange(2) :]


def roman(n):
    signs = zip((1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1), _ROMAN)
    return "".join(sign * ((n := n % last) // size) for (size, sign), last in zip(signs, _LAST))


_ROMAN = "m cm d cd c xc l xl x ix v iv i".split()
_LAST = (10**6, 1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4)


def moment(**step):
    return datetime(2023, 1, 9) + timedelta(**step)


def box(rng):
    return [corner + rng.randrange(-4, 5) for corner in (120, 80, 60, 40)]


def old_line(rng):
    line = random.Random(rng.randrange(14))
    return " ".join(name(line) for _ in range(7)) + ".\n"


# Each gives the nth piece.
RUNAWAYS = {
    "keywords": lambda n, rng: rng.choice(WORDS) + "; ",
    "Japanese keywords": lambda n, rng: rng.choice(["海", "青空", "ボート", "夏休み", "港"]) + "、",
    "emoji": lambda n, rng: rng.choice("🌊🌴🚤🌅🐚"),
    "changing name": lambda n, rng: (
        respelt(rng, "Katharine") + " " + respelt(rng, "Mortensen") + ", "
    ),
    "growing number": lambda n, rng: " -" + "7" * n,
    "growing power": lambda n, rng: f"{10**n}, " if n < 900 else "",
    "growing word": lambda n, rng: " N" + "o" * n + "!",
    "jittering box": lambda n, rng: f"lamp {box(rng)}\n",
    "tagged box": lambda n, rng: "<ref>door</ref><box>({},{}),({},{})</box>".format(*box(rng)),
    "times": lambda n, rng: f"{moment(minutes=25 * n):%H:%M} free\n",
    "weeks": lambda n, rng: f"| {moment(weeks=n):%d/%m/%Y} | closed |\n",
    "French dates": lambda n, rng: "{0.day} {1} {0.year}\n".format(
        day := moment(days=n), MONTHS.split()[day.month - 1]
    ),
    "Roman clauses": lambda n, rng: f"({roman(n)}) deleted\n",
    "sections": lambda n, rng: f"{n // 9 + 1}.{n % 9 + 1} Not used\n",
    "Thai numerals": lambda n, rng: "ข้อ " + "".join(chr(0xE50 + int(d)) for d in str(n)) + "\n",
    "uneven dots": lambda n, rng: "." * rng.randint(1, 5) + " " * rng.randint(1, 2),
    "old lines": lambda n, rng: old_line(rng),
    "uneven empty rows": lambda n, rng: "<ecel>" * rng.randint(2, 7) + "<nl>",
}
# Each is far longer than the horizon, and never stops saying new things.
HONEST = {
    "measurements": lambda n, rng: f"| {n} | {rng.uniform(0, 99):.2f} | ok |\n",
    "bits": lambda n, rng: ",".join(rng.choices("01", k=12)) + "\n",
    "ratings": lambda n, rng: "".join(f"<fcel>{rng.randint(1, 5)}" for _ in range(6)) + "<nl>",
    "register": lambda n, rng: name(rng) + " | present" * 45 + "\n",
    "points": lambda n, rng: f"[{rng.randrange(900)}, {rng.randrange(900)}], ",
    "four values": lambda n, rng: f"{[rng.randrange(900) for _ in range(4)]},\n",
    "hex": lambda n, rng: f"{16 * n:06x}  {rng.randbytes(16).hex(' ')}\n",
    "genome": lambda n, rng: "".join(rng.choices("ACGT", k=60)) + "\n",
    "Chinese": lambda n, rng: "".join(chr(0x4E00 + rng.randrange(600)) for _ in range(14)) + "。",
    "log": lambda n, rng: f"{moment(seconds=40 * n + rng.randrange(40))} request served\n",
    "prices": lambda n, rng: f"{rng.choice(WORDS)} plank, {rng.randrange(900)}.50\n",
}


def written(piece, length):
    rng, text = random.Random(1), OPENING
    for n in islice(count(1), length):
        if len(text := text + piece(n, rng)) >= length:
            break
    return text
