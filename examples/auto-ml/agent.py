#!/usr/bin/env python3
"""A scripted agent: no model runs. It tries these four ideas in order, and repairs nothing."""

import json
import pathlib
import sys

IDEAS: list[tuple[str, dict[str, object]]] = [
    ("Four hidden units, on a machine that is taken away", {"hidden": 4, "killed_at": 5}),
    ("Train on last quarter's data", {"hidden": 10, "window": "2026-q3"}),
    ("Thirty hidden units can draw any ring", {"hidden": 30}),
    ("Ten hidden units are enough for a ring", {"hidden": 10}),
]

envelope = json.load(sys.stdin)
if envelope["route"] == "replan":
    print(json.dumps({"outcome": "done", "no_followup": "The study has ended"}))
    sys.exit()
tried = sum(len(quoted["text"].splitlines()) for quoted in envelope.get("untrusted", []))
idea, change = IDEAS[tried]
config = pathlib.Path("config.json")
config.write_text(json.dumps(json.loads(config.read_text()) | change) + "\n")
print(json.dumps({"outcome": "done", "summary": idea, "evidence": ["file:config.json"]}))
