"""A k-d tree, which passes over each half that cannot hold a nearer point."""

import math
import operator

Point = tuple[float, float]


def build(points: list[Point], axis: int) -> list[Point]:
    if len(points) < 2:
        return points
    points, middle = sorted(points, key=operator.itemgetter(axis)), len(points) // 2
    return [*build(points[:middle], 1 - axis), points[middle], *build(points[middle + 1 :], 1 - axis)]


def nearest(points: list[Point], queries: list[Point]) -> list[Point]:
    tree, answers = build(points, 0), []
    for query in queries:
        best, stack = (math.inf, tree[0]), [(0, len(tree), 0, 0.0)]
        while stack:
            start, end, axis, bound = stack.pop()
            if start < end and bound < best[0]:
                middle = start + (end - start) // 2
                best, gap = min(best, (math.dist(query, tree[middle]), tree[middle])), query[axis] - tree[middle][axis]
                near, far = ((start, middle), (middle + 1, end))[:: 1 if gap < 0 else -1]
                stack += (*far, 1 - axis, max(bound, abs(gap))), (*near, 1 - axis, bound)
        answers.append(best[1])
    return answers
