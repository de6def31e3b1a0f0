"""Doxygen's input filter: prints a header with the comments that its mechanical families imply."""

import re
import sys
from collections.abc import Callable
from pathlib import Path


def layout(tag: re.Match[str]) -> str:
    """Spells out a format tag, such as aBcd16b."""
    if sorted(tag[1].lower()) != list("abcdefghijkl"[: len(tag[1])]):
        return tag[0]
    axes = ", ".join(str(ord(letter) - ord("a")) for letter in tag[1].lower())
    for size, letter in re.findall(r"(\d+)([a-l])", tag[2]):
        axes += f", then a block of {size} along axis {ord(letter) - ord('a')}"
    return f"/** From the outermost, the axes are {axes}. */ {tag[0]}"


# No rule adds a line, so errors have the header's line numbers.
RULES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"\bbnorm_([a-lAB]+)((?:\d+[a-l])*) = \d+,$": layout,
    r"\bbnorm_\w+_max = 0x7fff,$": r"/** Not a value. It only fixes the type's range. */ \g<0>",
    r"\b(bnorm_\w+)_use_dst_for_bwd = 0x": r"/** As a post-op, the same as #\1. */ \g<0>",
    r"(?:^ +|(?<=[{,] ))\w+ = (bnorm_\w+)(?=,$|, \w+ = | };$)": r"/** See #\1. */ \g<0>",
    r"^#define BNORM_\w+ (BNORM_\w+)$": r"\g<0> ///< See #\1.",
    r"^typedef const struct \w+ \*const_(\w+);$": r"\g<0> ///< A #\1 that is only read.",
    r"^BNORM_API .*2str\((bnorm_\w+) v\);$": r"\g<0> ///< Returns the name of a #\1 value.",
    r"^inline (bnorm_\w+_t) convert_to_c\(": r"/** The same value as a #\1. */ \g<0>",
    r"^inline bool operator[=!]=.*\b(bnorm_\w+_t) [ab]\b": r"/** Compares as #\1 values. */ \g<0>",
    r"^ +\w+\(\) = default;$": r"\g<0> ///< An empty object.",
    # Doxygen leaves an unknown `bnorm_x()` as plain text, but reports an unknown @ref.
    r"///.*": lambda comment: re.sub(r"(?<= )bnorm_\w+\(\)", r"@ref \g<0>", comment[0]),
    r"(?<= Ours\.) ": r"\\ ",  # So that the summary does not end there.
    # Doxygen skips the free names of a file without a comment. An unknown command fails the run.
    r"\A(?!/// @file\n/// \S|/// @mainpage)": r"/** @file */ /** @missing_file_comment */ ",
}

text = Path(sys.argv[1]).read_text(encoding="utf-8")
for pattern, replacement in RULES.items():
    text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
sys.stdout.write(text)
