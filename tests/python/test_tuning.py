"""A tuning file, from recording to use, in processes of their own since it stays loaded."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = os.environ.get("LINALG_COMMAND") or Path(sys.executable).with_name("linalg")

MULTIPLY = """
import sys, threading
import numpy as np, linalg_backend as lb

def multiply():
    for offset in range(4):
        a = np.ones(40 * 40 + 4, np.float32)[offset : offset + 40 * 40].reshape(40, 40)
        assert (lb.gemm(a, a.copy()) == 40).all()
        print(lb.last_route())

multiply()
if sys.argv[1:]:
    lb.load_tuning(sys.argv[1], "cpu")
    multiply()
    (thread := threading.Thread(target=multiply)).start()
    thread.join()
"""

THROUGH_THE_SWITCH = """
import sys, torch, linalg_backend as lb, linalg_backend.torch as backend
backend.enable(always=True)
lb.load_tuning(sys.argv[1], torch.device("cpu"))
torch.ones(40, 40) @ torch.ones(40, 40)
print(*backend.stats()["mm"])
"""


def python(*arguments, **environment):
    return subprocess.check_output([sys.executable, "-c", *arguments], text=True, env=os.environ | environment).split()


def checksum(statements):
    total = 0
    for letter in "".join("".join(statements).lower().split()).encode():
        total = ((total ^ (letter | 32)) * 0x100000001B3 + 1) % 2**64
    return total


@pytest.fixture
def slowest_tuning(tmp_path):
    """It names the route that the planner would never choose."""
    python(MULTIPLY, LINALG_LOG=str(tmp_path / "calls.txt"))
    tuned = tmp_path / "tuned.txt"
    subprocess.run(
        [COMMAND, "tune", "--device", "cpu", "--repeated", "-f", tmp_path / "calls.txt", "-o", tuned], check=True
    )
    origin = next(line for line in tuned.read_text().splitlines() if line.startswith("tuned-for"))
    statements = [origin, "gemm f32 m=40 n=40 k=40 route=reference"]
    tuned.write_text("\n".join([*statements, f"checksum {checksum(statements):x}\n"]))
    return tuned


def test_every_thread_follows_it_at_any_alignment(slowest_tuning):
    routes = python(MULTIPLY, slowest_tuning)
    assert "reference" not in routes[:4]
    assert routes[4:] == ["reference"] * 8


def test_the_switch_follows_it(slowest_tuning):
    pytest.importorskip("torch")
    assert python(THROUGH_THE_SWITCH, slowest_tuning) == ["reference"]
