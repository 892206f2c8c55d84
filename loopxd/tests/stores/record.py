#!/usr/bin/env python3
"""Has a version of LoopX write a small store with one of everything, and keeps what it answers about it.

Usage: record.py DIRECTORY_OF_THE_BINARIES NAME. It writes NAME.sql, NAME.export.jsonl and NAME.answers.jsonl here.
"""

import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
BINARIES, NAME = Path(sys.argv[1]).resolve(), sys.argv[2]
# Goals that are to be healthy wherever the store is opened have the project `/`. The others' directories will be gone.
ROOT = Path("/tmp/loopx-fixture")
ENV = {"PATH": f"{BINARIES}:/usr/bin:/bin", "HOME": str(ROOT), "LOOPX_HOME": str(ROOT / "home"), "TZ": "UTC",
       "LOOPX_NOTIFY__COMMAND": '["false"]', "LOOPX_RUNNER__KEEP_AWAKE": "false"}
PROVIDER = """read -r call; case $call in
*'"verb":"check"'*) echo '{"ready": true, "effects": ["post"]}';;
*'"verb":"read_back"'*) test -e ~/posted && is=true || is=false; echo "{\\"applied\\": $is, \\"read_back\\": \\"blog/1\\"}";;
*) test -e ~/tried && touch ~/posted || { touch ~/tried; echo no route >&2; exit 1; };; esac"""


def until(is_so: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


class Daemon:
    def start(self) -> None:
        self.process = subprocess.Popen([BINARIES / "loopxd"], env=ENV, cwd=ROOT, stderr=subprocess.DEVNULL)
        stream = socket.socket(socket.AF_UNIX)
        until(lambda: stream.connect_ex(str(ROOT / "home/run/loopxd.sock")) == 0)
        self.wire = stream.makefile("rw")
        self("initialize", client="record", owner_key=(ROOT / "home/owner.key").read_text())

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __call__(self, method: str, /, **params: Any) -> Any:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=self.wire, flush=True)
        response = json.loads(self.wire.readline())
        assert "result" in response, (method, response)
        return response["result"]


call = Daemon()
questions: list[tuple[str, dict[str, Any]]] = []


def goal(name: str, **settings: Any) -> Callable[..., Any]:
    call("createGoal", **{"goal": name, "objective": f"Finish {name}", "project": "/", "agents": ["a1"], **settings})
    return lambda method, **params: call(method, goal=name, **params)


def turn(name: str, agent: str, todo: str | None, **receipt: Any) -> str:
    claimed: str = call("claim", goal=name, agent=agent, todo=todo)["turn"]["id"]
    call("submitReceipt", turn=claimed, **receipt)
    return claimed


def kept(method: str, **params: Any) -> None:
    """A write under a key, which is asked again."""
    params["idempotency_key"] = f"key-{len(questions)}"
    call(method, **params)
    questions.append((method, params))


def work() -> None:
    call("setSharedBudget", budget={"turns": 500, "cost_usd": 20})
    hours = {"zone": "Europe/Berlin", "start": "00:00", "end": "24:00"}
    shop = goal("shop", agents=["a1", "a2", "a3"], packs=["explore", "content_ops"], pools={"gpu": 1},
                acceptance=[{"text": "It sells", "check": ["true"]}], budget={"window": "7d", "slots": 50},
                policy={"working_hours": hours, "backoff": "50ms"})
    shop("addAgent", agent="a2", grants=["steer"], supervisor=True, capabilities=["sql"], account="team")
    kept("addTodos", goal="shop", todos=[
        {"text": "Parse naïve 输入", "check": ["true"], "write_scopes": ["src/**"]}, {"text": "Print", "check": ["false"]},
        {"text": "Deploy", "after": ["#2"], "requires_decisions": ["release"], "pool": "gpu", "priority": 0},
        {"text": "Later", "resume_at": "2099-01-01T00:00:00Z"}, {"text": "Old way"}, {"text": "Live"}, {"text": "Moot"}])
    usage = {"input_tokens": 1200, "output_tokens": 80, "cost_usd": 0.25}
    lesson = {"type": "rule", "key": "parse-first", "text": "Parse before you print"}
    first = turn("shop", "a1", "t1", outcome="done", evidence=["test:parser"], usage=usage, learned=[lesson])
    turn("shop", "a1", "t2", outcome="done", evidence=["test:printer"], summary="It should print")
    turn("shop", "a2", "t5", outcome="failed", provider_limit={"kind": "usage_limit", "retry_after": "20h"})
    call("rateTurn", turn=first, rating="good", note="Neat")
    shop("supersedeTodo", todo="t5", reason="Slow", by={"text": "New way", "assignee": "a2"})
    shop("closeCard", card="t7", status="cancelled", reason="Not needed")
    asked = shop("addGate", question="Which colour?", options=["red", "blue"], scope={"todo": "t4"})["id"]
    shop("resolveGate", gate=asked, decision="approve", choice="blue", note="Dark")
    kept("addGate", goal="shop", question="May it ship?", scope={"decision": "release"})
    shop("addTodo", text="Renew the domain", **{"class": "user_action"})
    watch = shop("addMonitor", text="Stock", every="12h", patience="7d", on_change={"text": "Restock"})["id"]
    for result in ["12", "3"]:
        shop("pokeMonitor", monitor=watch, result=result)
    shop("addRecurring", cron="0 9 29 2 *", zone="America/Sao_Paulo", todo={"text": "Count the leap day"})
    abilities = ["navigate", "read", "type", "click", "detect_modal"]
    shop("declareRuntime", agent="a3", profile={"provider": "browser", "ready": True, "abilities": abilities})
    shop("addContent", url="https://blog.example/new", text="We are open")
    shop("propose", agent="a2", action={"discard": {"todo": "t4"}}, reason="Too far off")
    shop("recordGraph", nodes=[{"key": "why", "kind": "question", "text": "Why slow?"},
                               {"key": "disk", "kind": "hypothesis", "text": "The disk"},
                               {"key": "idle", "kind": "finding", "text": "The disk is idle"}],
         edges=[{"from": "disk", "relation": "answers", "to": "why"}, {"from": "idle", "relation": "refutes", "to": "disk"}],
         evidence=["log:iostat"])
    call("renew", turn=shop("claim", agent="a1", todo="t6", lease="3h")["turn"]["id"])
    shop("steer", agent="a1", text="Mind the tax")

    blog = goal("blog", policy={"backoff": "50ms"})
    blog("addProvider", provider="site", argv=["sh", "-c", PROVIDER])
    blog("allowEffect", kind="post", scope="blog")
    post = {"kind": "post", "class": "external_write", "scope": "blog", "content": "Hello", "provider": "site"}
    blog("addTodo", text="Post", effect={**post, "idempotency_key": "one"})
    until(lambda: blog("getCard", card="t1")["status"] == "done")
    blog("revokeEffect", kind="post")
    blog("addTodo", text="Post again", effect={**post, "idempotency_key": "two"})

    goal("closed")
    turn("closed", "a1", None, outcome="done", no_followup="Nothing to do", direction="Rest")
    goal("cancelled")("cancelGoal")
    goal("deleted")("deleteGoal")
    restored = goal("restored")
    call("backUp", path=str(ROOT / "then.db"))
    restored("addTodo", text="Undone")
    restored("pauseGoal")
    restored("restore", path=str(ROOT / "then.db"))

    (ROOT / "old/.loopx/goals/old").mkdir(parents=True)
    (ROOT / "old/.loopx/registry.json").write_text(json.dumps({"goals": [{"id": "old", "repo": str(ROOT / "old")}]}))
    (ROOT / "old/.loopx/goals/old/ACTIVE_GOAL_STATE.md").write_text("## Objective\nPaint\n## Agent Todo\n- [x] Sand\n- [ ] Paint\n")
    call("import", path=str(ROOT / "old"), runtime_root=str(ROOT / "old"))
    subprocess.run([HERE / "../../../examples/auto-research/run", "study"], env=ENV, cwd=ROOT, check=True)
    until(lambda: call("getGoal", goal="nearest")["status"] == "closed")


def learn() -> None:
    schema = {"type": "object", "properties": {"port": {"type": "integer"}, "tags": {"type": "array", "x-merge": "union"}}}
    call("defineFactType", project="/", type="service", schema=schema)
    service = {"project": "/", "type": "service"}
    kept("recordFact", **service, key="Straße", fields={"port": 80, "tags": ["web"]}, agent="a1", source="config")
    call("correctFact", **service, key="STRASSE", fields={"port": 8080}, reason="It moved")
    call("recordFact", **service, key="strasse", fields={"port": 81, "tags": ["数据库"]})
    for key in ["street", "road", "gone"]:
        call("recordFact", **service, key=key, fields={"tags": [key]})
        call("verifyFact", **service, key=key, evidence=["test:ping"])
    for key in ["street", "road"]:
        call("mergeFacts", **service, key=key, into="strasse")
    call("unmergeFact", **service, key="road")
    call("retractFact", **service, key="gone", reason="Shut")
    for key in ["street", "road", "gone"]:
        questions.extend((method, {**service, "key": key}) for method in ["getFact", "listFactHistory"])


def answers() -> list[Any]:
    call.kill()
    call.start()
    return [call(method, **params) for method, params in questions]


def steady(one: Any, other: Any) -> Any:
    """Without the fields that follow the clock."""
    if isinstance(one, dict):
        return {name: steady(it, other[name]) for name, it in one.items() if it == other[name] or isinstance(it, dict | list)}
    return [steady(*pair) for pair in zip(one, other, strict=True)] if isinstance(one, list) else one


def dump() -> str:
    store, lines = sqlite3.connect(ROOT / "home/loopx.db"), ["BEGIN;"]
    for kind, table, sql in store.execute("SELECT type, name, sql FROM sqlite_schema WHERE sql NOT NULL").fetchall():
        # The full-text table makes those that hold its rows.
        lines += [] if table.startswith("fact_tokens_") else [sql + ";"]
        if kind == "table" and table != "fact_tokens":
            row = " || ',' || ".join(f'quote("{column[1]}")' for column in store.execute(f"PRAGMA table_info({table})"))
            lines += [f"REPLACE INTO {table} VALUES({values});" for (values,) in store.execute(f"SELECT {row} FROM {table}")]
    return "\n".join([*lines, "COMMIT;\n"])


def record() -> None:
    work()
    # A clean stop writes snapshots, and what follows is replayed on top of them.
    call("shutdown")
    call.process.wait()
    call.start()
    learn()
    kept("addTodo", goal="shop", text="After the snapshot")
    for directory in ["study", "old"]:
        shutil.rmtree(ROOT / directory)
    questions.append(("listGoals", {}))
    for listed in call("listGoals")["items"]:
        reads = ["getGoal", "listTodos", "listTurns", "listEvidence", "listHistory"]
        questions.extend((method, {"goal": listed["goal"]}) for method in reads)
    questions.extend((method, {"goal": "shop"}) for method in ["getBoard", "getLanes", "getGraph", "listQuestions"])
    questions.extend((method, {"goal": "nearest"}) for method in ["getStudy", "getGraph"])
    questions.extend(("searchFacts", {"project": "/", "query": query}) for query in ["printing", "据库", ""])
    questions.extend([("getTurn", {"goal": "shop", "agent": "a1"}), ("getDaemon", {})])
    first = answers()
    time.sleep(1.5)
    lines: list[Any] = [{"method": method, "params": params, "result": result}
                        for (method, params), result in zip(questions, steady(first, answers()), strict=True)]
    lines[-1]["result"] = {name: lines[-1]["result"][name] for name in ["budget", "spent", "holds", "outbox"]}
    lines.insert(0, {"at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 1))})
    call("export", path=str(HERE / f"{NAME}.export.jsonl"))
    call.kill()
    (HERE / f"{NAME}.sql").write_text(dump())
    (HERE / f"{NAME}.answers.jsonl").write_text("".join(json.dumps(it, separators=(",", ":")) + "\n" for it in lines))


ROOT.mkdir()
try:
    call.start()
    record()
finally:
    call.kill()
    shutil.rmtree(ROOT)
