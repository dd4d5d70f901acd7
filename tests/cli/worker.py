"""worker.py CONVCHECK MODE: a worker that computes with `convcheck eval`, and may misbehave."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

program, mode = sys.argv[1:]
if mode == "no-greeting":
    sys.exit("cannot open the device")
if mode == "takes-the-device":
    Path("device").touch(exist_ok=False)
print(json.dumps({"protocol": 2 if mode == "newer" else 1, "name": "py", "new": 1}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    reply = {"id": request["id"], "status": "ok", "new": 1}
    output = Path(request["output"])
    if mode == "only-empty" and not re.search(r"ROOT \S+ = \w+\[(\d+,)*0[,\]]", request["hlo"]):
        print(json.dumps({**reply, "status": "unsupported"}), flush=True)
        continue
    module = output.with_name("module.hlo")
    module.write_text(request["hlo"])
    inputs = [word for path in request["inputs"] for word in ("--input", path)]
    subprocess.run([program, "eval", module, *inputs, "--output", output], check=True)
    if mode == "stray":
        print("loading kernels...")
    elif mode == "wrong-dtype":
        output.write_bytes(output.read_bytes().replace(b"<f4", b"<i4"))
    elif mode == "truncated":
        output.write_bytes(output.read_bytes()[:-1])
    elif mode == "no-file":
        output.unlink()
    elif mode == "all-bits":
        output.write_bytes(output.read_bytes()[:-1] + b"\xff")
    elif mode == "leaves-a-child":
        subprocess.Popen(["sleep", "100"])
        sys.exit(3)
    elif mode == "exit":
        sys.exit(3)
    elif mode in ("segfault", "takes-the-device"):
        os.kill(os.getpid(), signal.SIGSEGV)
    elif mode == "silent":
        time.sleep(100)
    elif mode == "gives-up":
        reply.update(status="ok" if len(request["hlo"]) % 40 == 3 else "unsupported")
    elif mode == "two-errors" and request["hlo"].count(" convolution(") > 1:
        reply.update(status="error", message="cannot fuse")
    elif mode == "two-errors" and " pad=" in request["hlo"]:
        reply.update(status="error", message="cannot pad")
    elif mode in ("unsupported", "error"):
        reply.update(status=mode, message="no such kernel")
    print(json.dumps(reply), flush=True)
