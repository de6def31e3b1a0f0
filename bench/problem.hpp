// One row of the benchmark, in terms that belong to neither library.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "shapes.hpp"

namespace bench {

enum class Pass { inference, training, backward };

// The enumerations' values, which both libraries share.
struct Problem {
    Shape shape;
    int tag;
    int type;
    Pass pass;
    unsigned flags;
};

// By argument number.
using Buffers = std::map<int, void *>;

struct Contender {
    std::string implementation;
    std::function<void()> run;
};

// Both are contender.cpp. They give nothing if the library does not support the problem.
std::optional<Contender> make_bnorm_contender(const Problem &problem, const Buffers &buffers);
std::optional<Contender> make_dnnl_contender(const Problem &problem, const Buffers &buffers);

std::string bnorm_version_text();
std::string dnnl_version_text();

}  // namespace bench
