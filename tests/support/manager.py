"""Stands in for systemctl, loginctl and launchctl, by the name under which it is run.

It keeps its state in ../manager, and starts what the service's file says in the environment that the file gives.
A file there named `refuse-VERB` makes that verb fail.
"""

import os
import plistlib
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

ROOT = Path(sys.argv[0]).parent.parent
STATE = ROOT / "manager"
NAME = Path(sys.argv[0]).name
WORDS = [word for word in sys.argv[1:] if not word.startswith("--")]
VERB = WORDS[0]


def main_pid():
    try:
        pid = (STATE / "pid").read_text()
        return 0 if ") Z " in Path(f"/proc/{pid}/stat").read_text() else int(pid)
    except OSError:
        return 0


def launch(argv, variables, log):
    quiet = {"HOME": str(ROOT), "LOOPX_NOTIFY__DESKTOP": "false", "LOOPX_RUNNER__KEEP_AWAKE": "false"}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": open(log, "a")}
    daemon = subprocess.Popen(argv, env=quiet | variables, start_new_session=True, **streams)
    (STATE / "pid").write_text(str(daemon.pid))
    return daemon


def start_unit(unit):
    text = (ROOT / ".config/systemd/user" / unit).read_text().replace("%%", "%")
    setting = dict(re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE))
    variables = dict(word.split("=", 1) for word in shlex.split(setting["Environment"]))
    program, *arguments = shlex.split(setting["ExecStart"])
    path = STATE / f"notify-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        notify.bind(str(path))
        notify.settimeout(0.02)
        log = setting["StandardError"].removeprefix("append:")
        daemon = launch([program.removeprefix(":"), *arguments], variables | {"NOTIFY_SOCKET": str(path)}, log)
        while daemon.poll() is None:
            try:
                if b"READY=1" in notify.recv(4096):
                    return
            except TimeoutError:
                pass
    sys.exit(f"Job for {unit} failed because the control process exited with error code.")


def systemctl():
    assert "--user" in sys.argv
    if VERB == "start" and not main_pid():
        start_unit(WORDS[1])
    elif VERB == "enable":
        (STATE / "enabled").touch()
    elif VERB == "disable":
        (STATE / "enabled").unlink(missing_ok=True)
    elif VERB == "show":
        state = "enabled" if (STATE / "enabled").exists() else "disabled"
        print({"Version": 252, "MainPID": main_pid(), "UnitFileState": state}[WORDS[1]])


def loginctl():
    print("yes" if (STATE / "linger").exists() else "no")


def launchctl():
    loaded = STATE / "loaded"
    if VERB == "bootstrap":
        if loaded.exists():
            sys.exit("Bootstrap failed: 5: Input/output error")
        loaded.write_bytes(Path(WORDS[2]).read_bytes())
    elif VERB != "enable" and WORDS[1].count("/") == 2 and not loaded.exists():
        sys.exit("Could not find service")
    if VERB == "bootout":
        loaded.unlink()
    elif VERB in ("bootstrap", "kickstart") and not main_pid():
        job = plistlib.loads(loaded.read_bytes())
        assert VERB == "bootstrap" or WORDS[1].endswith("/" + job["Label"])
        launch(job["ProgramArguments"], job["EnvironmentVariables"], job["StandardErrorPath"])


if (STATE / f"refuse-{VERB}").exists():
    sys.exit(f"The stand-in refuses {VERB}.")
{"systemctl": systemctl, "loginctl": loginctl, "launchctl": launchctl}[NAME]()
