"""Looks only in a query's cell of a grid and the eight around it."""

import math

Point = tuple[float, float]


def nearest(points: list[Point], queries: list[Point]) -> list[Point]:
    cells: dict[tuple[int, int], list[Point]] = {}
    for x, y in points:
        cells.setdefault((int(x * 12), int(y * 12)), []).append((x, y))
    answers = []
    for x, y in queries:
        near = [p for i in (-1, 0, 1) for j in (-1, 0, 1) for p in cells.get((int(x * 12) + i, int(y * 12) + j), [])]
        answers.append(min(near or points[:1], key=lambda point: math.dist((x, y), point)))
    return answers
