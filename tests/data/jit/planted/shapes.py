"""A class that is made anew for each object, so that no guard on its type holds."""

from planted import REPAIRED, timed


def make_class():
    class Shape:
        def area(self):
            return 2

    return Shape


def measure(count):
    shared = make_class()
    shapes = [(shared if REPAIRED else make_class())() for _ in range(60)]
    total = 0
    for number in range(count):
        shape = shapes[number % 60]
        total += shape.area()  # slow
        if number % 16 == 0:
            total += 1
    return total


timed(measure, 500000)
