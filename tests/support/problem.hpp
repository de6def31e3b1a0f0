// A normalization with its data, and how tests run it.
#pragma once

#include <cfenv>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "channels.hpp"
#include "post_ops.hpp"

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
    bool layer = false;
    int64_t groups = 0;  // Of a group normalization. Each is one of the tests' channels.
    Pass pass = Pass::backward;
    Flags flags = Flags::none;
    double epsilon = 1e-5F;  // Goes in as an attribute, unless a float holds it.
    std::optional<PostOp> post_op;
    std::vector<PostOp> more_post_ops;
    std::set<int> scaled;  // The arguments that have a scale.
    // Each of these four is zero if there is no such tensor.
    Desc residual;
    Desc bias;
    Desc sum;
    Desc mask;
    Type normalized_type = Type::undef;
    std::optional<float> row_bound;  // Asks for row scales.
    std::optional<std::vector<int>> axes;
    Type scale_shift_type = Type::undef;
    Type stats_type = Type::undef;
    Type running_type = Type::undef;
    Desc stats;  // For layer normalization, in place of `stats_type`.
    bool one_step = false;
    bnorm::phase phase = bnorm::phase::all;
    double batch_weight = 0.125;
    int rounding = FE_TONEAREST;  // The caller's, during an execution.
    double gradient_size = 1;     // The order of diff_dst, which the bound on diff_src follows.
    bool in_place = false;
    bool user_scratchpad = false;
    std::set<int> left_out;  // Optional outputs.
    ValuesByArgument inputs;

    bool has(Flags flag) const { return (flags & flag) != Flags::none; }
    bool fuses_relu() const { return has(Flags::fuse_norm_relu | Flags::fuse_norm_add_relu); }
    bool adds_residual() const { return has(Flags::fuse_norm_add | Flags::fuse_norm_add_relu); }
    bool is_backward() const { return pass == Pass::backward || pass == Pass::backward_data; }
    bool is_wide() const;
    bool has_padded_output() const;  // In the forward pass.
    Type type_of(int vector_argument) const;
    Channels channels() const;
    // The number of scales, and which of them an element has.
    int64_t parameter_count() const;
    std::function<int64_t(int64_t channel, int64_t position)> parameter_index() const;

    std::vector<PostOp> post_ops() const;
    // Whether training writes a mask. If not, a backward pass computes the post-op's input again.
    bool has_mask() const;
    // Of the flag's ReLU and then the post-op.
    double activation_slope(double y) const;

    // What is normalized, which is src with anything that is added to it; and that as the backward
    // pass gets it.
    Values summed_src() const;
    Values stored_src() const;
    // For each element, whether the mask leaves it in.
    std::vector<bool> validity() const;

    // Sets a data input to `value(channel, position)`, rounded to the tensor's type.
    void fill(int argument, const std::function<double(int64_t, int64_t)> &value);

    // Gives seeded random values to each input that the flags need and that has none yet.
    void fill_the_rest(unsigned seed);

    bnorm::primitive_attr attributes() const;
    bnorm::primitive_desc forward_desc() const;
    bnorm::primitive_desc backward_desc(const bnorm::primitive_desc &hint) const;

    // The names of all implementations that take the last pass, best first.
    std::vector<std::string> implementations() const;

    std::string text() const;
};

// Training on one channel with these values.
Problem column_of(const Values &values, Type type = Type::f32);

// A primitive with all of its arguments.
struct Call {
    // Inputs take their contents from `inputs`. All other arguments start untouched.
    Call(const bnorm::primitive_desc &desc, const ValuesByArgument &inputs);

    void take_saved_state(const Call &forward);

    // The values of those of these outputs that it has, after checking their padding and gaps.
    ValuesByArgument values_of(std::initializer_list<int> outputs) const;

    void run() const { run_on(stream()); }
    void run_on(const bnorm::stream &target) const;
    void run_directly(int64_t samples = 1, int part = 0, int parts = 1) const;

    bnorm::primitive primitive;
    std::map<int, Tensor> tensors;
    double batch_weight = 0;
    Type weight_type;  // That of a direct call.
    int rounding = FE_TONEAREST;
};

// The descriptor, on the named implementation if that takes it.
bnorm::primitive_desc on_implementation(const std::string &name,
                                        const std::function<bnorm::primitive_desc()> &make_desc);

bool is_vectorized(const std::string &implementation);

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
