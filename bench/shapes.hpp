// Shapes in benchdnn's spelling, and named suites of them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

struct Shape {
    std::vector<int64_t> dims;  // N, C, then up to three sizes of space.
    float epsilon = 1.0F / 16;  // benchdnn's default.

    int64_t groups = 0;        // If it names any.
    int64_t misalignment = 0;  // In elements.

    int64_t elements() const;
    std::string text()
        const;  // As 32x64x56x56, with /8 for so many groups and +1 for that misalignment.
};

// Reads a shape such as mb32ic64ih56, or the name of a suite. Throws std::invalid_argument.
std::vector<Shape> parse_shapes(const std::string &word);

std::vector<std::string> suite_names();

}  // namespace bench
