"""A real Slurm of its own on loopback, with its own munge, and a slurmd for each node."""
import getpass
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from service import PATIENCE_S, free_ports, wait_for


class Slurm:
    def __init__(self, *nodes):
        self.folder = Path(tempfile.mkdtemp(prefix="slurm"))  # short, for the sake of its sockets
        self.folder.chmod(0o755)
        self.nodes, self.processes = nodes, []
        self.environment = os.environ | {"SLURM_CONF": str(self.folder / "slurm.conf"),
                                         "PATH": os.environ["PATH"] + ":/usr/sbin"}
        controller, *ports = free_ports(1 + len(nodes))
        user, host = getpass.getuser(), os.uname().nodename.split(".")[0]
        (self.folder / "slurm.conf").write_text("\n".join([
            f"ClusterName=test SlurmctldHost={host}(127.0.0.1) SlurmctldPort={controller}".replace(" ", "\n"),
            f"SlurmUser={user}", f"SlurmdUser={user}", f"AuthInfo=socket={self.folder}/munge,cred_expire=5",
            "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny", "ProctrackType=proctrack/linuxproc",
            "MpiDefault=none", "MailProg=/bin/true", "ReturnToService=2",
            "MessageTimeout=4", "SchedulerParameters=sched_interval=1,batch_sched_delay=0",
            "SlurmdParameters=config_overrides", f"StateSaveLocation={self.folder}",
            f"SlurmctldPidFile={self.folder}/controller.pid", f"SlurmdPidFile={self.folder}/%n.pid",
            f"SlurmdSpoolDir={self.folder}/%n",
            *(f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} CPUs=1 Features=lab"
              for node, port in zip(nodes, ports)),
            "PartitionName=all Nodes=ALL Default=YES\n"]))

    def __enter__(self):
        try:
            key = self.folder / "key"
            key.write_bytes(os.urandom(128))
            key.chmod(0o600)
            self.start("munged", "--foreground", "--force", f"--key-file={key}", f"--socket={self.folder}/munge",
                       f"--pid-file={self.folder}/munge.pid", f"--seed-file={self.folder}/seed")
            wait_for((self.folder / "munge").exists)
            self.controller = self.start("slurmctld", "-D", "-c", "-i")
            for node in self.nodes:
                self.start("slurmd", "-D", "-N", node)
            wait_for(lambda: all(self.node(node, "%T") == "idle" for node in self.nodes))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.terminate()
            process.wait(PATIENCE_S)
        print((self.folder / "log").read_text())
        shutil.rmtree(self.folder)

    def start(self, *words, environment={}):
        with (self.folder / "log").open("a") as log:
            self.processes.append(subprocess.Popen(words, env=self.environment | environment, stdout=log, stderr=log))
        return self.processes[-1]

    def run(self, *words):
        return subprocess.run(list(map(str, words)), env=self.environment, capture_output=True, text=True,
                              timeout=PATIENCE_S)

    def node(self, name, fields):
        return self.run("sinfo", "-h", "-N", "-n", name, "-o", fields).stdout.strip()
