"""A job that a new process can load without torch."""

import os
import signal

from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import TransientError


def run_any(workspace, key, run=jobs.run):
    """`jobs.run` for the tests' handlers too, in whichever process it is called."""
    jobs.HANDLER_PACKAGES = ("memeaudit.workflows.", "tests.")
    run(workspace, key)


def fail_at_first(context: jobs.JobContext, times, how):
    if jobs.get(context.workspace, context.key).attempts <= times:
        if how == "outage":
            raise TransientError("The bucket cannot be reached.")
        os.kill(os.getpid(), signal.SIGKILL)
    return {"waits": os.environ.get("OMP_WAIT_POLICY")}
