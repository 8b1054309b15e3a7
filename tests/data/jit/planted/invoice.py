"""A text that is built by appending to a string."""

from planted import REPAIRED, timed


def render(count):
    text, parts, totals = "", [], {}
    for number in range(count):
        row = f"{number};{hex(number * 7)}\n"
        kind = "k" + str(number % 9)
        totals[kind] = totals.get(kind, 0) + len(row)
        if REPAIRED:
            parts.append(row)
        else:
            text += row  # slow
    return len(text + "".join(parts))


timed(render, 10000)
