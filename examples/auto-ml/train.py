"""Trains a network with one hidden layer by stochastic gradient descent, and saves it as model.json."""

import json
import math
import os
import pathlib
import random
import signal

import data

config = json.loads(pathlib.Path("config.json").read_text()) | json.loads(os.environ["LOOPX_PARAMS"])
window = config.get("window", os.environ["LOOPX_WINDOW"])
rng = random.Random(0)
units = [[rng.gauss(0, 2) for _ in range(3)] + [rng.gauss(0, 0.1)] for _ in range(config["hidden"])]
bias, rate = 0.0, config["rate"]
samples = data.load(window, "train", 400)
for epoch in range(config["epochs"]):
    if epoch == config.get("killed_at"):  # Stands in for a machine that is taken away.
        os.kill(os.getpid(), signal.SIGKILL)
    for x, y, label in samples:
        hidden = [math.tanh(a * x + b * y + c) for a, b, c, _ in units]
        error = (1 + math.tanh((bias + sum(h * unit[3] for h, unit in zip(hidden, units))) / 2)) / 2 - label
        bias -= rate * error
        for h, unit in zip(hidden, units):
            step = rate * error * unit[3] * (1 - h * h)
            unit[:] = unit[0] - step * x, unit[1] - step * y, unit[2] - step, unit[3] - rate * error * h
pathlib.Path("model.json").write_text(json.dumps({"window": window, "units": units, "bias": bias}))
