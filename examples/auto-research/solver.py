"""Exact nearest neighbours in the plane."""

import math

Point = tuple[float, float]


def nearest(points: list[Point], queries: list[Point]) -> list[Point]:
    answers = []
    for query in queries:
        best, least = points[0], math.inf
        for point in points:
            distance = math.dist(query, point)
            if distance < least:
                best, least = point, distance
        answers.append(best)
    return answers
