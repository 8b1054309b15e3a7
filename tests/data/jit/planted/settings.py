"""A table of defaults that is copied for each request."""

from planted import REPAIRED, timed

DEFAULTS = {f"key{number}": number for number in range(3000)}


def serve(count):
    total = 0
    for number in range(count):
        name = "key" + str(number % 3000)
        request = {"user": number, "name": name.upper()}
        if REPAIRED:
            settings = DEFAULTS
        else:
            settings = DEFAULTS.copy()  # slow
        total += settings[name] + len(request["name"])
    return total


timed(serve, 5000)
