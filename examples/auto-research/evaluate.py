"""Counts the lines of Python that the solver runs for each query, which unlike a time is the same on every machine."""

import json
import math
import os
import random
import sys
import time

import solver

window = os.environ["LOOPX_WINDOW"]
rng = random.Random(window)
# The dev points are spread evenly, and those of the holdout lie in clusters.
centres = [(rng.random(), rng.random()) for _ in range(5)]
if window == "dev":
    points = [(rng.random(), rng.random()) for _ in range(1000)]
else:
    points = [(rng.gauss(x, 0.03), rng.gauss(y, 0.03)) for x, y in centres for _ in range(200)]
queries = [(rng.random(), rng.random()) for _ in range(200)]
steps = 0


def count(_frame: object, event: str, _argument: object) -> object:
    global steps
    steps += event == "line"
    return count


began = time.perf_counter()
sys.settrace(count)  # type: ignore[arg-type]
answers = solver.nearest(list(points), list(queries))
sys.settrace(None)
seconds = time.perf_counter() - began
exact = sum(answer == min(points, key=lambda point: math.dist(query, point)) for query, answer in zip(queries, answers))
metrics = {"steps": steps / len(queries), "exact": exact / len(queries), "seconds": seconds}
print(json.dumps({"window": window, "metrics": metrics}))
