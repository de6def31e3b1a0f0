"""Doxygen's input filter: prints a header with the comments that its families imply.

A name needs no comment of its own if one of the rules in `implied` gives it one. Doxygen reports
most other names by itself. It is silent about enumerators, empty structs, namespaces and files, so
those get the unknown command `@undocumented_NAME`, which fails the run. Comments are added within
lines, so that errors have the header's line numbers.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

HEADERS = "".join(path.read_text() for path in Path("include").rglob("*.h*"))
C_FUNCTIONS = set(re.findall(r"\b(bnorm_\w+)\(", HEADERS))
C_CONSTANTS = set(re.findall(r"\bbnorm_\w+(?= = )|\bBNORM_ARG_\w+", HEADERS))
NOT_CODE = re.compile(r'//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\])*"|^#(?:.*\\\n)*.*', re.M)
SCOPE = re.compile(r"(template <.*>\s*)?(typedef )?(namespace|struct|class|union|extern)\b[^(]*$")

# A declaration that matches a pattern has that comment, in which \1 is the pattern's group.
PATTERNS = {
    r"^bnorm_\w+_max = 0x7fff$": "Not a value. It only fixes the range of the type.",
    r"^(bnorm_eltwise_\w+)_use_dst_for_bwd =": r"As a post-op, the same as #\1.",
    r"^bnorm_\w+ = (bnorm_\w+)$": r"Another name for #\1.",
    r"^\w+ = (bnorm_\w+)$": r"See #\1.",
    r"^#define BNORM_\w+ (BNORM_\w+)$": r"Another name for #\1.",
    r"^#define BNORM_JIT_PROFILE_": "bnorm_set_jit_profiling_flags() takes it, and ignores it.",
    r"^typedef const struct \w+ \*const_(\w+);": r"A #\1 that is only read.",
    r"\bbnorm_\w+2str\((bnorm_\w+) v\)": r"Returns the name of a #\1 value.",
    r"^\w+\(\) = default;": "An empty object.",
    r"\w+\(const primitive_desc &pd\)": "See bnorm_primitive_create().",
    r"\w+\(const primitive_desc &pd, .*blob\)": "See bnorm_primitive_create_from_cache_blob().",
    r"^primitive_desc\(.*\bcreate\(allow_empty, (bnorm_\w+)": r"See \1().",
    r"\b(bnorm_\w+_t) convert_to_c\(": r"The same value as a #\1.",
    r"\bdetail::flag_set<T> &?operator": "Works on the bits of a set of flags.",
    r"\boperator[=!]=\(.*\b(bnorm_\w+_t) [ab]\b": r"Compares a #\1 with its C++ spelling.",
}


@dataclass
class Declaration:
    start: int
    end: int
    code: str  # On one line, without comments.
    scope: str  # The code that opens its struct or namespace, or "enum".

    @property
    def name(self):
        head = re.sub(r"^template <.*?> |^#define ", "", self.code)
        found = re.search(r"operator[^(]+|\w+(?= ?[(=;{]|$)", head)
        return found[0] if found else ""


def declarations(text):
    """Yields each macro, enumerator, opening of a scope, and statement outside a function."""
    for macro in re.finditer(r"^#define (?:(?! *//).)*", text, re.M):
        yield Declaration(*macro.span(), macro[0], "")
    code = NOT_CODE.sub(lambda found: " " * len(found[0]), text)
    scopes, at = [""], 0
    while token := re.compile(r"(public|protected|private):|}|\S").search(code, at):
        start, at = token.span()
        if token[0] == "}":
            scopes.pop()
        if token[0] == "}" or token[1]:
            continue
        at = next_outside_brackets(code, start, ";{")
        head = " ".join(code[start:at].split())
        if code[at] == "{" and SCOPE.match(head):
            scopes.append(head)
        elif code[at] == "{":
            body, at = at + 1, next_outside_brackets(code, at + 1, "}")
            if re.match(r"(typedef )?enum\b", head):
                for value in re.compile(r"\w[^,]*(?<=\S)|\w").finditer(code, body, at):
                    yield Declaration(*value.span(), " ".join(value[0].split()), "enum")
        at += 1
        yield Declaration(start, at, " ".join(code[start:at].split()), scopes[-1])


def next_outside_brackets(code, at, wanted):
    depth = 0
    while depth > 0 or code[at] not in wanted:
        depth += (code[at] in "({") - (code[at] in ")}")
        at += 1
    return at


def written(text, declaration):
    """The comment before or after a declaration, or an empty string."""
    if after := re.compile(r"[,;]? *///<(.*)").match(text, declaration.end):
        return after[1]
    *above, beside = text[: declaration.start].split("\n")
    lines = []
    while above and not beside.strip() and re.match(r" *///(?!<| @[{}]| @endcond)", above[-1]):
        lines.insert(0, above.pop().strip()[3:])
    return "".join(lines)


def layout(tag):
    """Spells out a format tag, such as aBcd16b."""
    found = re.fullmatch(r"bnorm_([a-lA-L]+)((?:\d+[a-l])*) = \d+", tag)
    if not found or sorted(found[1].lower()) != list("abcdefghijkl"[: len(found[1])]):
        return None
    axes = ", ".join(str(ord(letter) - ord("a")) for letter in found[1].lower())
    blocks = "".join(
        f", then a block of {size} along axis {ord(letter) - ord('a')}"
        for size, letter in re.findall(r"(\d+)([a-l])", found[2])
    )
    return f"From the outermost, the axes are {axes}{blocks}."


def wrapped(declaration):
    """Points from a C++ function to the C name in its body, if that has the same words."""
    words = set(declaration.name.split("_")) - {"get", "desc", "mode"}
    body = declaration.code.partition("{")[2].replace("query::", "bnorm_query_")
    used = re.findall(r"\b(?:bnorm|BNORM_ARG)_\w+", body)
    for known, comment in (C_FUNCTIONS, "See {}()."), (C_CONSTANTS, "See #{}."):
        for name in used:
            if name in known and words and words <= set(name.lower().split("_")):
                return comment.format(name)
    return None


def stem(name):
    """What a getter, its setter, their later forms and their overloads have in common."""
    return re.sub(r"(?<![a-z])[gs]et_|_v\d$", "", name).replace("!=", "==")


def implied(declaration):
    for pattern, comment in PATTERNS.items():
        if found := re.search(pattern, declaration.code):
            return found.expand(comment)
    if declaration.scope == "enum":
        return layout(declaration.code) or f"@undocumented_{declaration.name}"
    if found := re.match(r"namespace (\w+) {", declaration.code):
        elsewhere = re.search(rf"^/// (?!@).*\n{found[0]}", HEADERS, re.M)
        return None if elsewhere or found[1] == "detail" else f"@undocumented_{found[1]}"
    if found := re.search(r"\b(?:struct|class|union) (\w+)[^(]*{$", declaration.code):
        return f"@undocumented_{found[1]}"
    if declaration.scope == "struct op" and declaration.name:
        return f"See @ref bnorm_graph_op_t::{declaration.name}."
    return wrapped(declaration)


def with_families(text, is_c):
    additions, last, last_comment = [], None, ""
    for declaration in declarations(text):
        comment = written(text, declaration)
        if not comment:
            # Twins share a comment if no line comes between them.
            is_twin = (
                last_comment
                and declaration.name
                and stem(last.name) == stem(declaration.name)
                and "(" in declaration.code
                and text.count("\n", last.end, declaration.start) == 1
            )
            comment = implied(declaration)
            if not comment and is_twin:
                comment = f"@copydoc {last.name}" if is_c else last_comment
            if comment:
                additions.append((declaration, comment))
        last, last_comment = declaration, comment
    for declaration, comment in sorted(additions, key=lambda pair: -pair[0].start):
        text = f"{text[: declaration.start]}/** {comment} */ {text[declaration.start :]}"
    return text


def with_checked_links(comment):
    """Doxygen leaves an unknown `name()` or header as plain text, but reports an unknown @ref."""
    if "@name" in comment[0]:
        return comment[0]
    link = r"`.*?`|(?<![\w:#/])(?<!@ref )([\w:]+\(\)|[\w/]+\.h(?:pp)?\b)"
    text = re.sub(link, lambda found: f"@ref {found[1]}" if found[1] else found[0], comment[0])
    return text.replace("Ours. ", "Ours.\\ ")  # So that the summary does not end there.


def main():
    path = Path(sys.argv[1])
    text = path.read_text()
    if path.suffix != ".dox":
        text = with_families(text, path.suffix == ".h")
        if not re.match(r"/// @file\n/// \S", text):
            text = f"/** @file {path}\n@undocumented_file */ {text}"
    sys.stdout.write(re.sub(r"///.*|/\*\*.*?\*/", with_checked_links, text))


if __name__ == "__main__":
    main()
