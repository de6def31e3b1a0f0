// The benchmark's command line.
#pragma once

#include <string>
#include <vector>

#include "problem.hpp"

namespace bench {

struct Layout {
    std::string name;
    int64_t block;  // Of channels; 1 if there are none.
    int tags[4];    // For ranks 2 to 5; 0 where the layout has no such rank.
};

template <class Value>
struct Named {
    std::string name;
    Value value;
};

// Changes a problem into the one to compare it with.
using Variation = void (*)(Problem &);

struct Options {
    std::vector<Shape> shapes;
    std::vector<Layout> layouts;
    std::vector<Named<int>> types;
    std::vector<Named<Pass>> passes;
    unsigned flags = 0;
    double seconds = 0.2;  // For each contender in each row.
    Variation variation = nullptr;
    PostOp post_op = PostOp::none;
    bool group = false;
    bool layer = false;
    bool also_rms = false;  // Each layer normalization is also timed as RMS normalization.
    bool cliffs = false;
    bool small_calls = false;
    bool fusions = false;
    bool reorders = false;
    bool creation = false;
    bool on_gpu = false;
    bool csv = false;
    bool lockstep = false;
    bool with_onednn = true;
    bool help = false;
};

// Throws std::invalid_argument.
Options parse_options(int argc, char **argv);

std::string usage();

}  // namespace bench
