// Sees the layouts of a problem as tiles that a family of kernels can walk.
#pragma once

#include <optional>

#include "common/norm/reduction.hpp"
#include "cpu/channels/plan.hpp"
#include "cpu/kernels/kernel_set.hpp"

namespace bnorm::impl::cpu {

struct View {
    // The elements that a kernel takes in one go: a run, or a row of columns.
    dim_t line_length() const {
        return axes.run_length() * (family == Family::columns ? axes.runs.size : 1);
    }
    bool rearranges() const {
        return rearranged.src || rearranged.diff_dst || rearranged.result || rearranged.extra;
    }

    Family family;
    // Where several pixels were joined into a row, the last row may be shorter.
    MergedAxes axes;
    // The tensors that the axes do not describe. Strips copy them to and from the view's layout.
    PerTensor<bool> rearranged;
    dim_t sample_runs = 1;  // Those of a tile, before any further samples continue them.
};

// From this many elements on, what a run kernel pays for starting a run no longer shows.
constexpr dim_t long_run = 1024;

// A rearranged strip has this many channels where it can, which is whole cache lines of any layout.
constexpr dim_t rearranged_channels = 32;

// Rearranges as few tensors as it can. Empty if the runs or rows of the workspace do not start on
// bytes.
//
// A batch is seen as its first sample is, so that each is summed as it would be alone.
//
// If positions have values of their own, the lanes of a pack hold one channel or one position.
std::optional<View> view_of(const Reduction &reduction);

// Where the view allows cuts. Each falls on a byte of the workspace, and on a pack where that is
// possible.
Geometry cuts_of(const View &view, bnorm_data_type_t real);

// One bit an element, in the order of `src`. Each run or row of its view starts on a byte, so
// kernels store whole bytes and threads never share one.
MemoryDesc workspace_layout_for(const MemoryDesc &src, AxisSet kept);

}  // namespace bnorm::impl::cpu
