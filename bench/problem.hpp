// One row of the benchmark, in terms that belong to neither library.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "shapes.hpp"

namespace bench {

enum class Pass { inference, training, backward };

// What follows the normalization in the same pass. `adaptive` is a factor and a term for each set
// of rows, and `add` is a whole tensor.
enum class PostOp { none, silu, gelu, hardswish, adaptive, add, s8 };

struct Activation {
    int algorithm;
    float alpha;
    float beta;
};

// Empty if the post-op is no activation.
std::optional<Activation> activation_of(PostOp post_op);

// The enumerations' values, which both libraries share.
struct Problem {
    Shape shape;
    int tag;
    int diff_dst_tag;
    int type;
    int result_type;
    Pass pass;
    unsigned flags;
    bool layer;  // Layer normalization, over C.
    bool one_step = false;
    int64_t groups = 0;  // Of a group normalization.
    PostOp post_op = PostOp::none;
    bool unfused = false;  // An activation is a pass of oneDNN's after ours.
};

// By argument number.
using Buffers = std::map<int, void *>;

struct Contender {
    std::string implementation;
    std::function<void()> run;
    double scratch_bytes = 0;
};

// These are contender.cpp. They give nothing if the library does not support the problem. A creator
// makes the descriptor and the primitive instead of executing.
std::optional<Contender> make_bnorm_contender(const Problem &problem, const Buffers &buffers);
std::optional<Contender> make_dnnl_contender(const Problem &problem, const Buffers &buffers);
std::optional<Contender> make_bnorm_creator(const Problem &problem);
std::optional<Contender> make_dnnl_creator(const Problem &problem);

std::string bnorm_version_text();
std::string dnnl_version_text();

}  // namespace bench
