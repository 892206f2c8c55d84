"""Points in the plane, labelled by whether they lie within a ring. Each window is drawn from its own seed."""

import random

Sample = tuple[float, float, int]


def load(window: str, part: str, count: int) -> list[Sample]:
    rng = random.Random(f"{window}/{part}")
    points = [(rng.uniform(-1, 1), rng.uniform(-1, 1)) for _ in range(count)]
    return [(x, y, int(0.2 < x * x + y * y < 0.8)) for x, y in points]
