import signal
import subprocess
import sys

from tests.support.capabilities import needs

pytestmark = needs("fork", "signals")

# In a program of its own, since only one with a single thread forks.
PROGRAM = """
import os, signal
from defer_tools_cli.system.parallel import map_in_processes

os.cpu_count = lambda: 2
parent = os.getpid()

def work(share):
    is_child = os.getpid() != parent
    {}
    return list(share), is_child

print(map_in_processes(work, range(4), smallest_share=2))
"""


def run(statement):
    command = [sys.executable, "-c", PROGRAM.format(statement)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_shares_come_back_in_order():
    assert run("pass").stdout == "[([0, 1], False), ([2, 3], True)]\n"


def test_the_share_of_a_process_that_died_is_done_again():
    assert run("is_child and os.kill(os.getpid(), 9)").stdout == "[([0, 1], False), ([2, 3], False)]\n"


def test_a_failure_in_another_process_is_raised_once_in_this_one():
    assert run("assert 3 not in share, 'bad plugin'").stderr.count("AssertionError: bad plugin") == 1


def test_no_process_outlives_a_killed_parent():
    # The output ends only when the child has gone too. Its result is more than a pipe holds.
    killed = run("share = range(10**6) if is_child else os.kill(parent, 9)")
    assert (killed.returncode, killed.stderr) == (-signal.SIGKILL, "")
