"""Scores model.json on the test part of the window that it was trained on."""

import json
import math
import pathlib

import data

model = json.loads(pathlib.Path("model.json").read_text())
samples = data.load(model["window"], "test", 1000)


def predict(x: float, y: float) -> int:
    return int(model["bias"] + sum(w * math.tanh(a * x + b * y + c) for a, b, c, w in model["units"]) > 0)


accuracy = sum(predict(x, y) == label for x, y, label in samples) / len(samples)
print(json.dumps({"window": model["window"], "metrics": {"accuracy": accuracy, "weights": 4 * len(model["units"]) + 1}}))
