"""The connection to python/judge.cc, which is started on first use and then stays."""

import atexit
import json
import os
import subprocess
import threading
from typing import Any

import numpy as np

from convcheck import arrays, installation


class Judge:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """After a fork, the process and the lock are the parent's."""
        self.lock = threading.Lock()
        self.process: Any = None

    def stop(self) -> None:
        if (process := self.process) is not None:
            self.process = None
            process.kill()
            process.communicate()

    def ask(self, request: dict[str, Any], tensors: list[np.ndarray]) -> dict[str, Any]:
        described = [{"type": arrays.TYPE_NAMES[t.dtype.name], "shape": t.shape} for t in tensors]
        line = json.dumps({**request, "tensors": described}).encode() + b"\n"
        with self.lock:
            try:
                reply = self.exchange([line, *(tensor.tobytes() for tensor in tensors)])
            except BaseException:
                self.stop()  # After an interrupt, its next reply would be to this request.
                raise
        if "error" in reply:
            raise ValueError(reply["error"])
        return reply

    def exchange(self, parts: list[bytes]) -> dict[str, Any]:
        if self.process is None or self.process.poll() is not None:
            self.stop()
            # In a session of its own, so that it outlives Ctrl-C at a debugger's prompt.
            self.process = subprocess.Popen(
                [installation.judge()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        try:
            self.process.stdin.writelines(parts)
            self.process.stdin.flush()
            return json.loads(self.process.stdout.readline())
        except (BrokenPipeError, json.JSONDecodeError):
            code = self.process.wait()
            raise RuntimeError(f"convcheck's oracle ended with status {code}") from None


_JUDGE = Judge()
os.register_at_fork(after_in_child=_JUDGE.forget)
atexit.register(_JUDGE.stop)
ask = _JUDGE.ask
