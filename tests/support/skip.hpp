// How a test says that it could not run.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace test {

// Catch2 2 would count a test that returns early as passed, so this ends the program with the
// status that ctest reports as skipped. Such a test has a hidden tag, and add_skippable_test() runs
// it alone.
[[noreturn]] inline void skip(const std::string &reason) {
    std::printf("Skipped: %s\n", reason.c_str());
    std::fflush(stdout);
    std::_Exit(77);
}

}  // namespace test
