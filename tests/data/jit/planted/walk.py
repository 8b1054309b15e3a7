"""A breadth-first walk whose queue is a list."""

from collections import deque

from planted import REPAIRED, timed


def walk(size):
    waiting = deque(range(size)) if REPAIRED else list(range(size))
    depths = {}
    while waiting:
        if REPAIRED:
            node = waiting.popleft()
        else:
            node = waiting.pop(0)  # slow
        label = str(node % 100)
        depths[label] = depths.get(label, 0) + 1
        if node < size // 2:
            waiting.append(node + size)
    return len(depths)


timed(walk, 30000)
