"""Builds a host stage in C that fails wherever a test asks it to."""
import subprocess
from pathlib import Path

import wire

ROOT = Path(__file__).resolve().parents[2]
# It puts out how often it has been called: for its series, and in all.
SOURCE = """
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include "host_stage.h"
static int all_calls;
static void tell(void) {
  FILE* file = fopen("%(folder)s/pids", "a");
  fprintf(file, "%%d\\n", getpid());
  fclose(file);
}
static void hang(void) { for (tell();;) pause(); }
__attribute__((constructor)) static void load(void) { %(load)s; }
__attribute__((destructor)) static void unload(void) { %(unload)s; }
static void release(void* state) { %(release)s; }
int mine(struct tactus_call* call) {
  float* output = call->arguments[0].data;
  call->release = release;
  call->state = (char*)call->state + 1;
  output[0] = (size_t)call->state;
  output[1] = ++all_calls;
  if (output[0] == call->arguments[1].number) { %(call)s; }
  return 0;
}"""
PROTOCOL = """version = 1
output = "mine"
parameter.at.default = 2
stage.counts = { kind = "intensity", input = "scan" }
[stage.mine]
kind = "host"
code = "%s.so"
input = "counts"
arguments = ["output", "at"]
"""
FRAMES = wire.xray_frames(3, side=16)
CRASH = "*(volatile int*)0 = 0"


def install(folder, name="mine", keys="", **statements):
    folder.mkdir(parents=True, exist_ok=True)
    source = SOURCE % {"folder": folder, "load": "", "call": "", "release": "", "unload": "", **statements}
    subprocess.run(["cc", "-shared", "-fPIC", "-I", ROOT / "protocols", "-xc", "-", "-o", folder / f"{name}.so"],
                   input=source, text=True, check=True)
    (folder / f"{name}.toml").write_text(PROTOCOL % name + keys)
    return folder / f"{name}.toml"


def scan(name="mine", **settings):
    return [wire.configuration(name, **settings), *FRAMES, wire.CLOSE]
