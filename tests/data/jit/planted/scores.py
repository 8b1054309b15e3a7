"""The best score so far, found by sorting all of them again."""

from planted import REPAIRED, timed


def follow(count):
    scores, names, best = [], {}, 0
    for number in range(count):
        score = number * 7919 % 10007
        names[f"p{number % 50}"] = score
        scores.append(score)
        if REPAIRED:
            best = max(best, score)
        else:
            best = sorted(scores)[-1]  # slow
    return best


timed(follow, 2000)
