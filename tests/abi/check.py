"""Compares the C interface with baseline.txt, which has a line for each fact that was released."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from clang.cindex import CursorKind, Index, TranslationUnit

BASELINE = Path(__file__).with_name("baseline.txt")
INCLUDE = Path(__file__).parents[2] / "include"
HEADERS = ("bnorm.h", "bnorm_graph.h", "bnorm_ocl.h", "bnorm_threadpool.h")
MAX_STRIPPED_BYTES = 4_000_000


def facts_about(cursor):
    name = cursor.spelling
    if cursor.kind == CursorKind.FUNCTION_DECL:
        yield f"function {name}: {cursor.type.spelling}"
    elif cursor.kind == CursorKind.ENUM_DECL:
        for value in cursor.get_children():
            yield f"enum {cursor.type.spelling}: {value.spelling} = {value.enum_value}"
    elif cursor.kind == CursorKind.TYPEDEF_DECL:
        meaning = cursor.underlying_typedef_type.spelling
        yield f"type {name}: {meaning}, {cursor.type.get_size()} bytes"
        for field in cursor.type.get_canonical().get_fields():
            offset = field.get_field_offsetof() // 8
            yield f"field {name}.{field.spelling}: {field.type.spelling} at {offset}"
    elif cursor.kind == CursorKind.MACRO_DEFINITION and not name.startswith("BNORM_VERSION_"):
        _, *value = (token.spelling for token in cursor.get_tokens())
        if value:
            yield f"macro {name}: {''.join(value)}"


def declared():
    unit = Index.create().parse(
        "all.c",
        [f"-I{INCLUDE}"],
        [("all.c", "".join(f"#include <{header}>\n" for header in HEADERS))],
        TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
    )
    for diagnostic in unit.diagnostics:
        sys.exit(str(diagnostic))
    for cursor in unit.cursor.get_children():
        if cursor.location.file and Path(cursor.location.file.name).parent == INCLUDE:
            yield from facts_about(cursor)


def exported(library):
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", library]
    return (f"symbol {name}" for name in subprocess.check_output(command, text=True).split())


def stripped_bytes(library):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.check_call(["strip", "-o", f"{folder}/stripped", library])
        return Path(folder, "stripped").stat().st_size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("--record", action="store_true", help="add what is new; nothing is removed")
    arguments = parser.parse_args()
    now = {*declared(), *exported(arguments.library)}
    released = set(BASELINE.read_text().splitlines())
    if arguments.record:
        released |= now
        BASELINE.write_text("".join(f"{fact}\n" for fact in sorted(released)))
    size = stripped_bytes(arguments.library)
    problems = [f"removed or changed: {fact}" for fact in sorted(released - now)]
    problems += [f"new, so run ./dev abi --record: {fact}" for fact in sorted(now - released)]
    if size > MAX_STRIPPED_BYTES:
        problems.append(f"the stripped library has {size} bytes, of at most {MAX_STRIPPED_BYTES}")
    if problems:
        sys.exit("\n".join(problems))
    print(f"abi: all {len(released)} facts hold, and the stripped library has {size} bytes")


if __name__ == "__main__":
    main()
