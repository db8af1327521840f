"""A real Slurm cluster of one node, on loopback, that belongs to the user who runs the tests."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.helpers.lab import wait_until

_CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
MailProg=/bin/true
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName=node NodeHostname=127.0.0.1 NodeAddr=127.0.0.1 CPUs=4
PartitionName=quick Nodes=node Default=YES
PartitionName=other Nodes=node
PartitionName=brief Nodes=node MaxTime=1
PartitionName=closed Nodes=node State=DOWN
"""


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


@contextmanager
def cluster(folder):
    """Gives the variables that lead to it."""
    fields = {"host": socket.gethostname().partition(".")[0], "ports": _free_ports(), "user": getpass.getuser()}
    (folder / "slurm.conf").write_text(_CONFIGURATION.format(folder=folder, **fields))
    variables = {"SLURM_CONF": str(folder / "slurm.conf")}
    with ExitStack() as daemons, (folder / "daemons.log").open("w") as log:
        for command in (["slurmctld", "-D", "-i"], ["slurmd", "-D", "-N", "node"]):
            daemon = subprocess.Popen(
                [program(command[0]), *command[1:]], env=os.environ | variables, stdout=log, stderr=log
            )
            daemons.enter_context(daemon)
            daemons.callback(daemon.terminate)
        wait_until(lambda: "idle" in ask(variables, "sinfo", "--noheader", "--format=%T"), 60)
        yield variables


def ask(variables, *command):
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True).stdout.strip()
