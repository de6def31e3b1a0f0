"""Compiles the OpenCL programs of the benchmark's suites for real GPUs, and checks what they need.

    inspect_programs.py BNORM_GPU_PROGRAMS TOOLS OUT

TOOLS is a conda environment with NVRTC, clang and ROCm's device libraries. OUT gets each program's
source and machine code. None of it runs, so this says nothing of speed.
"""

import ctypes
import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

SUITES = (
    ["standard", "resnet50"],
    ["--flags=CHR", "--layouts=nchw,nhwc", "resnet50"],
    ["--flags=CHA", "--layouts=nchw,nhwc", "resnet50"],
    ["--layer"],
    ["--group"],
    ["--group", "--post-op=silu", "--types=bf16", "g32mb2ic320ih64"],
    ["--layer", "--post-op=adaptive", "--types=bf16", "--flags=", "mb4096ic768"],
    ["--fusions", "--types=bf16", "mb2048ic4096", "mb32ic256iw1000", "g32mb2ic320ih64"],
)
NVIDIA, AMD = "sm_90", "gfx90a"
MOST_REGISTERS_FORWARD, MOST_REGISTERS_BACKWARD = 64, 96
# With a mask, two loads in flight are worth more than the last few registers.
MOST_REGISTERS_MASKED = 72


@dataclass(frozen=True)
class Program:
    first_use: str
    source: str

    @property
    def name(self) -> str:
        return hashlib.sha1(self.source.encode()).hexdigest()[:12]

    @property
    def most_registers(self) -> int:
        if "#define BACKWARD 1" in self.source:
            return MOST_REGISTERS_BACKWARD
        return MOST_REGISTERS_MASKED if "padded" in self.first_use else MOST_REGISTERS_FORWARD


@dataclass(frozen=True)
class Needs:
    registers: int
    stack: int


def list_programs(lister: str) -> list[Program]:
    found: dict[str, str] = {}
    for arguments in SUITES:
        text = subprocess.run([lister, *arguments], capture_output=True, text=True, check=True)
        flags = "".join(f" {a.split('=')[1]}" for a in arguments if a.startswith("--flags"))
        use = ""
        for source, mark in re.findall(r"(.*?)^//@ (.*?)\n", text.stdout, re.S | re.M):
            if mark == "built":
                found.setdefault(source, use)
            else:
                use = mark + flags
    return [Program(use, source) for source, use in found.items()]


def as_cuda(source: str) -> str:
    # Only a kernel's own variables are declared without a pointer.
    source = re.sub(r"^    __local (?=[\w ]+[\[;])", "    __shared__ ", source, flags=re.M)
    return Path(__file__).with_name("opencl_for_nvrtc.cuh").read_text() + source


def compile_for_nvidia(program: Program, tools: Path, stem: Path) -> dict[str, Needs]:
    nvrtc = ctypes.CDLL(str(next(tools.glob("lib/libnvrtc.so.*"))))
    handle = ctypes.c_void_p()
    source = as_cuda(program.source).encode()
    nvrtc.nvrtcCreateProgram(ctypes.byref(handle), source, b"program.cu", 0, None, None)
    # The arithmetic is that of OpenCL without contraction.
    arithmetic = "--fmad=false --prec-div=false --prec-sqrt=false"
    options = f"-w -default-device -arch={NVIDIA} --ptxas-options=-v {arithmetic}".encode().split()
    failed = nvrtc.nvrtcCompileProgram(
        handle, len(options), (ctypes.c_char_p * len(options))(*options)
    )

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(handle, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(handle, buffer)
        return buffer.raw

    log = fetch("ProgramLog").decode()
    if failed:
        raise RuntimeError(f"NVRTC failed on {stem}.cl:\n{log}")
    stem.with_suffix(".cubin").write_bytes(fetch("CUBIN"))
    stem.with_suffix(".log").write_text(log)
    pattern = r"entry function '(\w+)'.*?(\d+) bytes stack frame.*?Used (\d+) registers"
    return {
        name: Needs(int(used), int(stack)) for name, stack, used in re.findall(pattern, log, re.S)
    }


def compile_for_amd(tools: Path, stem: Path) -> dict[str, Needs]:
    assembly = stem.with_suffix(".s")
    target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={AMD}"]
    libraries = f"--rocm-device-lib-path={tools}/lib/amdgcn/bitcode"
    clang = [str(tools / "bin/clang"), "--no-default-config", "-cl-std=CL1.2", "-w", "-O3", "-S"]
    subprocess.run([*clang, *target, libraries, f"{stem}.cl", "-o", str(assembly)], check=True)
    pattern = r"\.amdhsa_kernel (\w+).*?; NumVgprs: (\d+).*?; ScratchSize: (\d+)"
    found = re.findall(pattern, assembly.read_text(), re.S)
    return {name: Needs(int(used), int(stack)) for name, used, stack in found}


def inspect(tools: Path, out: Path, program: Program) -> list[tuple[str, Needs, Needs]]:
    stem = out / program.name
    stem.with_suffix(".cl").write_text(program.source)
    nvidia, amd = compile_for_nvidia(program, tools, stem), compile_for_amd(tools, stem)
    if not nvidia or nvidia.keys() != amd.keys():
        raise RuntimeError(f"the compilers report different kernels for {stem}.cl")
    return [(name, nvidia[name], amd[name]) for name in sorted(nvidia)]


def main() -> int:
    lister, tools, out = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    out.mkdir(parents=True, exist_ok=True)
    programs = list_programs(lister)
    print(f"{'program':12} {'first used by':44} {'kernel':14} {NVIDIA:>6} stack {AMD:>6} stack")
    registers = stack = excesses = 0
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for program, kernels in zip(
            programs, pool.map(partial(inspect, tools, out), programs), strict=True
        ):
            for name, nvidia, amd in kernels:
                exceeds = nvidia.registers > program.most_registers or nvidia.stack > 0
                excesses += exceeds
                registers, stack = max(registers, nvidia.registers), max(stack, nvidia.stack)
                print(
                    f"{program.name} {program.first_use:44} {name:14} {nvidia.registers:6} "
                    f"{nvidia.stack:5} {amd.registers:6} {amd.stack:5}{'  too much' * exceeds}",
                    flush=True,
                )
    print(
        f"{len(programs)} programs. On {NVIDIA}, {excesses} kernels have a stack, or more than "
        f"{MOST_REGISTERS_FORWARD} registers forward ({MOST_REGISTERS_MASKED} with a mask) "
        f"or {MOST_REGISTERS_BACKWARD} backward."
    )
    print(f"worst registers {registers} stack {stack}")
    return 1 if excesses else 0


if __name__ == "__main__":
    sys.exit(main())
