"""A job that a new process can load without torch."""

import os
import signal

from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import TransientError


def fail_at_first(context, times, how):
    if jobs.get(context.workspace, context.key).attempts <= times:
        if how == "outage":
            raise TransientError("The bucket cannot be reached.")
        os.kill(os.getpid(), signal.SIGKILL)
    return {"waits": os.environ.get("OMP_WAIT_POLICY")}
