"""The command line, with its copy held for ever at the point that HOLD names."""

import os
import threading

from headrace.cli import main
from headrace.runs.attempts import SupervisedAttempt


def hold(*_, **__):
    os.write(1, b"held\n")
    threading.Event().wait()


if os.environ["HOLD"] == "before the commit":
    SupervisedAttempt.point_of_no_return = SupervisedAttempt.before_commit = hold
else:
    SupervisedAttempt.progress = lambda _, **totals: totals.get("dataRead", 0) > 9e6 and hold()
main()
