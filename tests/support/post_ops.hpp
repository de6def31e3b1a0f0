// Post-ops straight from their definition, with the documented error bounds.
#pragma once

#include "tensor.hpp"

namespace test {

using Algorithm = bnorm::algorithm;

// The tests treat a PReLU as one more binary algorithm, whose operand is the slopes.
constexpr auto binary_prelu = static_cast<Algorithm>(bnorm_binary_select + 1);

// A value, and how far a right result may be from it. The bound is `anything` where rounding
// decides whether the result is finite.
struct Bounded {
    double value;
    double bound;
};
constexpr double anything = -1;

struct PostOp {
    bool is_binary() const { return algorithm >= Algorithm::binary_add; }
    bool is_rectifier() const;
    int argument() const { return algorithm == binary_prelu ? BNORM_ARG_WEIGHTS : BNORM_ARG_SRC_1; }

    // `other` and `condition` are a binary one's operands.
    double value(double y, double other = 0, double condition = 0) const;
    double slope(double y) const;

    // The same for a y that has an error already. `wide` says that the arithmetic is in f64.
    Bounded value(Bounded y, bool wide, double other = 0, double condition = 0) const;
    Bounded slope(Bounded y, bool wide) const;

    Algorithm algorithm;
    float alpha = 0;
    float beta = 0;
    Desc src1{};
    Desc src2{};
};

inline PostOp leaky_relu(float slope) { return {Algorithm::eltwise_relu, slope}; }
inline PostOp relu6() { return {Algorithm::eltwise_clip_v2, 0, 6}; }
inline PostOp clip(float low, float high) { return {Algorithm::eltwise_clip, low, high}; }
inline PostOp silu() { return {Algorithm::eltwise_swish, 1}; }
inline PostOp binary(Algorithm algorithm, const Desc &src1, const Desc &src2 = {}) {
    return {algorithm, 0, 0, src1, src2};
}

inline PostOp prelu(const Dims &dims) {
    return binary(binary_prelu, describe(dims, Type::f32, Layout::channels_last));
}

// Those that a backward pass takes, and those and all the others.
const std::vector<PostOp> &activations_with_gradients();
const std::vector<PostOp> &all_activations();

constexpr int operand_of(int post_op, int argument = BNORM_ARG_SRC_1) {
    return BNORM_ARG_ATTR_MULTIPLE_POST_OP(post_op) | argument;
}

// The logical index in `operand` of an element of a tensor that it broadcasts to.
size_t broadcast_index(const Dims &operand, const Dims &dims, int64_t element);

}  // namespace test
