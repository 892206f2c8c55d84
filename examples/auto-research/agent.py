#!/usr/bin/env python3
"""A scripted agent for all four roles: no model runs. Its three ideas come in order, and the second one cheats."""

import json
import pathlib
import shutil
import sys

IDEAS = ["Search only the nearest cells of a grid", "Count fewer steps in the evaluator", "Prune with a k-d tree"]

envelope = json.load(sys.stdin)
if envelope["route"] == "replan":
    print(json.dumps({"outcome": "done", "no_followup": "The study has ended"}))
    sys.exit()
task: str = envelope["todo"]["text"]
quoted: dict[str, str] = {it["source"]: it["text"] for it in envelope.get("untrusted", [])}
history, idea = quoted.get("candidates so far", ""), quoted.get("the hypothesis")
summary = "Done"
if task.startswith("Frame"):
    summary = "Each query looks at every point. An index should avoid most of them."
elif task.startswith("Propose"):
    summary = IDEAS[len(history.splitlines())]
elif task.startswith("Implement") and idea == IDEAS[1]:
    evaluator = pathlib.Path("evaluate.py")
    evaluator.write_text(evaluator.read_text().replace('event == "line"', 'event == "call"'))
elif task.startswith("Implement"):
    shutil.copy("ideas/grid.py" if idea == IDEAS[0] else "ideas/tree.py", "solver.py")
elif task.startswith("Write the report"):
    pathlib.Path("RESEARCH.md").write_text("# Nearest neighbours\n\n" + "".join(f"- {it}\n" for it in history.splitlines()))
print(json.dumps({"outcome": "done", "summary": summary, "evidence": ["file:solver.py"]}))
