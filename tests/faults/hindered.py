"""The command line, held at a known point until its input ends, or with a disk that fills there."""

import os
import sys
from contextlib import contextmanager

from headrace.cli import main
from headrace.runs.attempts import SupervisedAttempt, Supervisor

supervise, point_of_no_return = Supervisor.supervise, SupervisedAttempt.point_of_no_return


def hinder(point):
    if os.environ["AT"] != point:
        return
    os.environ["AT"] = ""
    if room := os.environ.get("ROOM"):
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (int(room), int(room)))
    else:
        os.write(2, b"held\n")
        sys.stdin.read()


@contextmanager
def supervised(*arguments):
    with supervise(*arguments) as attempt:
        hinder("start")
        yield attempt
        hinder("end")


def committing(attempt, **how):
    point_of_no_return(attempt, **how)
    hinder("commit")


sys.dont_write_bytecode = True
Supervisor.supervise, SupervisedAttempt.point_of_no_return = supervised, committing
main()
