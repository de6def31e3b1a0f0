"""Compiles the OpenCL programs of the benchmark's suites for real GPUs, and checks what they need.

    inspect_programs.py BNORM_GPU_PROGRAMS TOOLS OUT

TOOLS is a conda environment with NVRTC, clang and ROCm's device libraries, and Intel's ocloc is on
the path. OUT gets each program's source and machine code. None of it runs, so this says nothing of
speed.
"""

import ctypes
import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import astuple, dataclass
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
NVIDIA, AMD, INTEL = "sm_90", "gfx90a", "tgllp"
EXACT_DIVISION = "-cl-fp32-correctly-rounded-divide-sqrt"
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
    def divides_exactly(self) -> bool:
        return "#define DIVIDES_EXACTLY 1" in self.source

    @property
    def most_registers(self) -> int:
        if "#define BACKWARD 1" in self.source or "#define LOST_VARIANCES" in self.source:
            return MOST_REGISTERS_BACKWARD
        return MOST_REGISTERS_MASKED if "padded" in self.first_use else MOST_REGISTERS_FORWARD


@dataclass(frozen=True)
class Needs:
    registers: int
    stack: int


@dataclass(frozen=True)
class IntelNeeds:
    simd: int  # The work-items that share the registers of a hardware thread.
    scratch: int


def list_programs(lister: str, **settings: str) -> list[Program]:
    found: dict[str, str] = {}
    for arguments in SUITES:
        text = subprocess.check_output([lister, *arguments], env=os.environ | settings, text=True)
        flags = "".join(f" {a.split('=')[1]}" for a in arguments if a.startswith("--flags"))
        use = ""
        for source, mark in re.findall(r"(.*?)^//@ (.*?)\n", text, re.S | re.M):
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
    options = f"-w -default-device -arch={NVIDIA} --ptxas-options=-v --fmad=false".encode().split()
    options.append(f"--prec-div={str(program.divides_exactly).lower()}".encode())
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


def compile_for_amd(program: Program, tools: Path, stem: Path) -> dict[str, Needs]:
    assembly = stem.with_suffix(".s")
    target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={AMD}"]
    libraries = f"--rocm-device-lib-path={tools}/lib/amdgcn/bitcode"
    clang = [str(tools / "bin/clang"), "--no-default-config", "-cl-std=CL1.2", "-w", "-O3", "-S"]
    division = [EXACT_DIVISION] if program.divides_exactly else []
    files = [f"{stem}.cl", "-o", str(assembly)]
    subprocess.run([*clang, *target, libraries, *division, *files], check=True)
    pattern = r"\.amdhsa_kernel (\w+).*?; NumVgprs: (\d+).*?; ScratchSize: (\d+)"
    found = re.findall(pattern, assembly.read_text(), re.S)
    return {name: Needs(int(used), int(stack)) for name, used, stack in found}


def compile_for_intel(stem: Path) -> dict[str, IntelNeeds]:
    ocloc = ["ocloc", "compile", "-q", "-device", INTEL, "--format", "zebin", "-output_no_suffix"]
    files = ["-file", f"{stem}.cl", "-out_dir", str(stem.parent), "-output", f"{stem.name}.zebin"]
    subprocess.run([*ocloc, "-options", "-cl-std=CL1.2 -w", *files], check=True)
    # The binary has its kernels' needs as YAML.
    text = stem.with_suffix(".zebin").read_text("latin-1")
    found = re.findall(r"- name: +([a-z_]+)\n(.*?)(?=- name:|\0)", text, re.S)
    return {
        name: IntelNeeds(
            int(re.findall(r"simd_size: +(\d+)", needs)[0]),
            sum(map(int, re.findall(r"usage: +\w+\s+size: +(\d+)", needs))),
        )
        for name, needs in found
        if "execution_env" in needs
    }


def write_source(out: Path, program: Program) -> Path:
    stem = out / program.name
    stem.with_suffix(".cl").write_text(program.source)
    return stem


def inspect_cards(tools: Path, out: Path, program: Program) -> list[tuple[str, Needs, Needs]]:
    stem = write_source(out, program)
    nvidia, amd = compile_for_nvidia(program, tools, stem), compile_for_amd(program, tools, stem)
    if not nvidia or nvidia.keys() != amd.keys():
        raise RuntimeError(f"the compilers report different kernels for {stem}.cl")
    return [(name, nvidia[name], amd[name]) for name in sorted(nvidia)]


def inspect_intel(out: Path, program: Program) -> list[tuple[str, IntelNeeds]]:
    kernels = compile_for_intel(write_source(out, program))
    if not kernels:
        raise RuntimeError(f"ocloc reports no kernels for {out / program.name}.cl")
    return sorted(kernels.items())


def print_row(program: str, use: str, kernel: str, *figures: object, exceeds: bool = False) -> None:
    columns = "".join(f" {figure:>7}" for figure in figures)
    print(f"{program:12} {use:44} {kernel:14}{columns}{'  too much' * exceeds}", flush=True)


def report_cards(pool: Executor, lister: str, tools: Path, out: Path) -> tuple[Needs, int]:
    """Returns the most that a kernel needs on NVIDIA's card, and how many need too much."""
    programs = list_programs(lister)
    results = pool.map(partial(inspect_cards, tools, out), programs)
    print_row("program", "first used by", "kernel", NVIDIA, "stack", AMD, "stack")
    registers = stack = excesses = 0
    for program, kernels in zip(programs, results, strict=True):
        for name, nvidia, amd in kernels:
            exceeds = nvidia.registers > program.most_registers or nvidia.stack > 0
            excesses += exceeds
            registers, stack = max(registers, nvidia.registers), max(stack, nvidia.stack)
            figures = (*astuple(nvidia), *astuple(amd))
            print_row(program.name, program.first_use, name, *figures, exceeds=exceeds)
    print(
        f"{len(programs)} programs. On {NVIDIA}, {excesses} kernels have a stack, or more than "
        f"{MOST_REGISTERS_FORWARD} registers forward ({MOST_REGISTERS_MASKED} with a mask) "
        f"or {MOST_REGISTERS_BACKWARD} backward."
    )
    return Needs(registers, stack), excesses


def report_intel(pool: Executor, lister: str, out: Path) -> int:
    """Returns the most scratch that a kernel needs."""
    programs = list_programs(lister, BNORM_PRETEND_INTEL="1")
    results = pool.map(partial(inspect_intel, out), programs)
    print_row("program", "first used by", "kernel", "simd", "scratch")
    sizes = []
    for program, kernels in zip(programs, results, strict=True):
        for name, needs in kernels:
            sizes.append(needs.scratch)
            print_row(program.name, program.first_use, name, *astuple(needs), exceeds=sizes[-1] > 0)
    print(f"{len(programs)} programs. On {INTEL}, {sum(map(bool, sizes))} kernels have scratch.")
    return max(sizes)


def main() -> int:
    lister, tools, out = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    out.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        worst, excesses = report_cards(pool, lister, tools, out)
        scratch = report_intel(pool, lister, out)
    print(f"worst registers {worst.registers} stack {worst.stack} intel-scratch {scratch}")
    return 1 if excesses or scratch else 0


if __name__ == "__main__":
    sys.exit(main())
