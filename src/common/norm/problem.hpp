// A normalization as engines see it: an index space, operands over that, and a recipe. Nothing here
// tells which operation the caller asked for.
#pragma once

#include <array>

#include "common/norm/index_space.hpp"
#include "common/norm/merged_axes.hpp"
#include "common/norm/operand.hpp"
#include "common/norm/recipe.hpp"

namespace bnorm::impl {

// The phases that an execution needs for the outputs that it was given. Finishing the channels,
// between the two, also writes the outputs that have one value for each channel.
struct Work {
    bool reduces;
    bool applies;
    bool sums_parameters;  // Across the channels, as gradients that vary along positions need.
};

// So many channels by so many positions.
struct Extent {
    dim_t channels = 0;
    dim_t positions = 0;
};

// The order of the three vectors in MOMENTS and GRADIENT_SUMS.
enum { count_row, first_row, second_row, summary_rows };

struct Problem {
    DataLayouts layouts() const;
    // The type of the data tensors, or undef if they differ.
    bnorm_data_type_t common_type() const;

    // Whether each position has its own scale and shift. If not, each channel has.
    bool parameters_follow_positions() const {
        return !space.groups && parameter_axes != space.kept;
    }
    // Where the operands keep each channel's or position's value. Null if that is at the offset of
    // its number.
    const MemoryDesc *channel_placement() const;
    const MemoryDesc *position_placement() const;

    // Whether the sums of a sample must not depend on the others, nor on how many there are. Plans
    // then take all that decides a rounding from one sample.
    bool sums_each_sample() const {
        return space.kept[0] && !recipe.statistics_are_given &&
               (space.groups || parameters_follow_positions());
    }
    // The size of axis 0, if that holds and the axis is the outermost. Otherwise 1.
    dim_t samples() const;

    // What a slice of an open batch has of the index space, and of an operand's layout. They are
    // the start of either. With fixed sizes, they are the whole.
    Extent extent_in(const Arguments &args) const {
        const dim_t absent = batch->planned_samples() - args.samples();
        return {space.channels.count() - absent * sample.channels,
                space.positions.count() - absent * sample.positions};
    }
    MemoryDesc layout_in(const Operand &operand, const Arguments &args) const {
        return batch->with_samples(*operand.layout, args.samples());
    }

    // With every output given, and with these.
    Work most_work() const;
    Work work_for(const Arguments &args) const;

    bnorm_data_type_t real() const { return wide ? bnorm_f64 : bnorm_f32; }
    // The tensor that the steps `before` work on.
    Role input() const { return backward ? Role::diff_dst : Role::src; }
    // Whether a backward pass has no workspace, and so computes its activation's input from src.
    bool recomputes() const { return recipe.find(step_slope) != nullptr; }

    // Whether it is a backward pass that must find a variance again, if that was stored as infinity
    // or if with epsilon it is below smallest_variance().
    bool checks_variances() const {
        return backward && variance && !recipe.statistics_are_given && !space.is_empty();
    }
    double smallest_variance() const;

    // Whether the zeros in the padding of src give something else in the result.
    bool fills_padding() const;
    // With no elements there is nothing to do but to zero these outputs, some of which are null.
    std::array<const Argument *, 4> sums_of_nothing(const Arguments &args) const;
    // The size past which running statistics keep their old values, or 0 if there is none.
    double running_limit() const;

    Engine *engine = nullptr;
    bool backward = false;
    bnorm_phase_t phase = bnorm_phase_all;
    bool wide = false;                       // The arithmetic is in f64.
    bool empty_statistics_are_zero = false;  // Or else they are left as they were.

    IndexSpace space;
    const OpenBatch *batch = nullptr;
    Extent sample;  // What each sample of an open batch adds: either channels or positions.
    Recipe recipe;

    PerTensor<Operand> data;
    Operand mean;
    Operand variance;
    Operand inv_std;
    Operand running_mean;
    Operand running_variance;
    Operand summary;         // The first row of MOMENTS or GRADIENT_SUMS. The others follow it.
    AxisSet parameter_axes;  // Those that the next four vary along, or would if they were there.
    const MemoryDesc *parameter_layout = nullptr;  // That of one of them.
    Operand scale;  // These two are steps instead, if the normalized value is rounded first.
    Operand shift;
    Operand diff_scale;
    Operand diff_shift;

    // Where it is 0, an element plays no part in the statistics. The steps blank its results.
    Operand mask;
};

// Null if an operand keeps the value of each number at that offset, and otherwise its layout.
const MemoryDesc *placement_of(const MemoryDesc &layout, const Numbering &numbering);

// 0 without running statistics.
double batch_weight_in(const Arguments &args);

}  // namespace bnorm::impl
