"""A machine for `tactus agent` to watch: a GPU whose use is a file, and a keyboard that is a pipe."""
import json
import os
import struct
import subprocess

from service import PATIENCE_S, PROGRAM

KEY, POSITION = 1, 3


class Workstation:
    def __init__(self, folder, **capability):
        folder.mkdir()
        self.folder, self.profile = folder, folder / "profile.json"
        self.environment = {"LD_LIBRARY_PATH": os.environ["FAKE_NVML"], "FAKE_GPU": str(folder / "gpu")}
        self.use_gpu(300)
        os.mkfifo(folder / "event0")
        self.keyboard = os.open(folder / "event0", os.O_RDWR | os.O_NONBLOCK)
        self.profile.write_text(json.dumps({
            "version": 1, "gpu_model": "cpu", "gpu_gib": 0, "score": 10, **capability,
            "baselines": {"GPU-fake": {"used_bytes": 300 << 20, "programs": []}}}))

    def use_gpu(self, used_mib, *processes):
        """Each process is its id, its MiB, and "c" if it computes or "g" if it draws."""
        (self.folder / "next").write_text(" ".join(map(str, [used_mib, *sum(processes, ())])))
        (self.folder / "next").replace(self.folder / "gpu")

    def press(self, kind=KEY):
        os.write(self.keyboard, struct.pack("llHHi", 0, 0, kind, 30, 1))

    def agent(self, *flags, **options):
        """Other tests may load the CPU, so that counts only where a test says so."""
        given = {"profile": self.profile, "watch": self.folder / "event*", "server": "none", "cpu_percent": 100,
                 **options}
        return [PROGRAM, "agent", *flags, *(f"--{name.replace('_', '-')}={value}" for name, value in given.items())]

    def run(self, words):
        return subprocess.run(words, env=os.environ | self.environment, capture_output=True, text=True,
                              timeout=PATIENCE_S)

    def verdict(self, **options):
        done = self.run(self.agent("--once", **options))
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()[0]
