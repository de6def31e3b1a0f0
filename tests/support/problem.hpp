// A batch normalization with its data, and how tests run it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "tensor.hpp"

namespace test {

using Flags = bnorm::normalization_flags;
using Pass = bnorm::prop_kind;
using ForwardDesc = bnorm::batch_normalization_forward::primitive_desc;
using BackwardDesc = bnorm::batch_normalization_backward::primitive_desc;

// Values in logical order, by BNORM_ARG_* number.
using ValuesByArgument = std::map<int, Values>;

// A backward problem is a training pass followed by the backward one.
struct Problem {
    // All four tensors alike.
    explicit Problem(const Desc &data) : src(data), dst(data), diff_dst(data), diff_src(data) {}

    Desc src;
    Desc dst;
    Desc diff_dst;
    Desc diff_src;
    Pass pass = Pass::backward;
    Flags flags = Flags::none;
    float epsilon = 1e-5F;
    std::optional<float> relu_post_op;  // Its slope.
    bool in_place = false;
    bool user_scratchpad = false;
    ValuesByArgument inputs;

    bool has(Flags flag) const { return (flags & flag) != Flags::none; }
    bool fuses_relu() const { return has(Flags::fuse_norm_relu | Flags::fuse_norm_add_relu); }
    bool is_backward() const { return pass == Pass::backward || pass == Pass::backward_data; }

    // Sets a data input to `value(channel, position)`, rounded to the tensor's type.
    void fill(int argument, const std::function<double(int64_t, int64_t)> &value);

    // Gives seeded random values to each input that the flags need and that has none yet.
    void fill_the_rest(unsigned seed);

    ForwardDesc forward_desc() const;
    BackwardDesc backward_desc(const ForwardDesc &hint) const;

    // The names of all implementations that take the last pass, best first.
    std::vector<std::string> implementations() const;

    std::string text() const;
};

// A primitive with all of its arguments.
struct Call {
    // Inputs take their contents from `inputs`. All other arguments start untouched.
    Call(const bnorm::primitive_desc &desc, const ValuesByArgument &inputs);

    void run() const { run_on(stream()); }
    void run_on(const bnorm::stream &target) const;

    bnorm::primitive primitive;
    std::map<int, Tensor> tensors;
};

// Runs each pass on the named implementation, or on the best where that one declines. Gives the
// values of all outputs, after checking that their padding and gaps are as they should be.
ValuesByArgument run(const Problem &problem, const std::string &forward_implementation,
                     const std::string &backward_implementation);

inline ValuesByArgument run(const Problem &problem, const std::string &implementation) {
    return run(problem, implementation, implementation);
}

// Runs the problem on every implementation that takes it, and shows `check` each one's outputs.
void for_each_implementation(const Problem &problem,
                             const std::function<void(const ValuesByArgument &)> &check);

}  // namespace test
