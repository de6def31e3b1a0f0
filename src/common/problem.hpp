// A normalization as engines see it: channels that are each reduced over their positions.
//
// In layer normalization a row is a channel, and scale and shift belong to the positions.
#pragma once

#include "common/activation.hpp"
#include "common/arguments.hpp"
#include "common/merged_axes.hpp"
#include "common/numbering.hpp"

namespace bnorm::impl {

// The phases that an execution needs for the outputs that it was given. Finding the coefficients,
// between the two, also writes the outputs that have one value for each channel.
struct Work {
    bool reduces;
    bool applies;
};

// The order of the three vectors in MOMENTS and GRADIENT_SUMS.
enum { count_row, first_row, second_row, summary_rows };

struct Problem {
    enum class Kind {
        batch,
        layer,
        // Layer normalization's diff_scale and diff_shift are sums over the rows. So this is its
        // backward pass with the roles swapped: the statistics belong to the positions.
        layer_parameters,
    };

    bool has(bnorm_normalization_flags_t flag) const { return (flags & flag) != 0; }
    bool stats_are_given() const { return has(bnorm_use_global_stats); }
    bool is_empty() const { return channels.count() == 0 || positions.count() == 0; }

    // Both directions read src and write one result. Backward also reads diff_dst. A residual or
    // its gradient is described like dst or diff_dst.
    const Memory *result_in(const Arguments &args) const {
        if (data.result == nullptr) return nullptr;
        return backward ? args[BNORM_ARG_DIFF_SRC] : args[BNORM_ARG_DST];
    }
    const Memory *residual_in(const Arguments &args) const {
        return backward ? args[BNORM_ARG_DIFF_SRC_1] : args[BNORM_ARG_SRC_1];
    }
    const Memory *summary_in(const Arguments &args) const {
        return backward ? args[BNORM_ARG_GRADIENT_SUMS] : args[BNORM_ARG_MOMENTS];
    }

    // The type of the data tensors, or undef if they differ.
    bnorm_data_type_t common_type() const;

    // With every output given, and with these.
    Work most_work() const;
    Work work_for(const Arguments &args) const;

    // Whether the zeros in the padding of src give something else in the result.
    bool fills_padding() const;

    // With no elements there is nothing to do but to zero these outputs, some of which are null.
    std::array<const Memory *, 3> sums_of_nothing(const Arguments &args) const;

    Engine *engine;
    Kind kind;
    bool backward;
    bnorm_phase_t phase;
    unsigned flags;
    bool one_step;
    bool wide;  // The arithmetic is in f64.
    double epsilon;
    Activation activation;

    DataLayouts data;
    Numbering channels;
    Numbering positions;

    // Where the vectors keep each channel's or position's value, as tensors with the axes of the
    // data. Null if it is at the offset of that number.
    const MemoryDesc *by_channel;
    const MemoryDesc *by_position;

    // A further problem of the same execution, or null. It must read the data before this one
    // writes.
    const Problem *parameter_pass;
};

// 0 without running statistics.
double batch_weight_in(const Arguments &args);

// The size past which running statistics keep their old values, or 0 if there is none.
double running_limit_in(const Problem &problem, const Arguments &args);

}  // namespace bnorm::impl
