#include "common/runtime/open_batch.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace bnorm::impl {
namespace {

constexpr dim_t runtime = BNORM_RUNTIME_DIM_VAL;

// A slice is large enough to outgrow any cache and to fill any device, and small enough for 32-bit
// offsets and little scratch. Where a pack may hold several samples, they come in eights, so that
// each slice starts as aligned as the first.
dim_t count_planned_samples(const MemoryDesc &src, int rank, AxisSet kept, bool has_mask) {
    dim_t channels = 1;
    dim_t positions = 1;
    for (int axis = rank; axis < src.ndims; ++axis)
        (kept[axis] ? channels : positions) *= src.dims[axis];
    dim_t samples = (dim_t{1} << 26) / (channels * positions);
    if (kept[0]) samples = smaller(samples, (dim_t{1} << 17) / channels);
    if (has_mask) samples = smaller(samples, (dim_t{1} << 22) / larger(positions, 64));
    return larger(floor_power_of_two(samples), kept[0] ? 2 : 8);
}

}  // namespace

OpenBatch::OpenBatch(const MemoryDesc &src, AxisSet kept, bool has_mask) : dims_(src.dims) {
    for (int axis = 0; axis < src.ndims; ++axis) {
        if (src.dims[axis] == runtime) rank_ = axis + 1;
    }
    require_support(rank_ > 0 && std::count(src.dims, src.dims + src.ndims, 0) == 0, "src_desc is ",
                    src, "; only the number of samples may be left to run time, and only if ",
                    "no other size is 0");
    planned_samples_ = count_planned_samples(src, rank_, kept, has_mask);
    most_samples_ = max_elements;
}

MemoryDesc OpenBatch::with_samples(const MemoryDesc &layout, dim_t samples) const {
    MemoryDesc md = layout;
    for (int axis = 0; axis < rank_; ++axis) {
        const bool is_last = axis == rank_ - 1;
        md.dims[axis] = md.padded_dims[axis] = is_last ? samples : 1;
        if (!is_last) md.strides[axis] = 0;
    }
    return md;
}

void OpenBatch::admit(ArgumentSpec &spec) {
    const MemoryDesc &md = *spec.md;
    const auto require_layout = [&](bool holds, const char *rule) {
        require_support(holds, "the descriptor of ", ArgumentName{spec.id}, " is ", md,
                        "; with a runtime number of samples, ", rule);
    };
    int innermost = -1;
    for (int axis = 0; axis < rank_; ++axis) {
        require_layout(md.axis(axis).block == 1, "their axes may not be blocked");
        if (md.dims[axis] == 1) continue;
        spec.sample_axes |= 1U << axis;
        innermost = axis;
    }
    MemoryDesc sample = with_samples(md, 1);
    sample.strides[rank_ - 1] = 0;
    require_layout(!sample.has_runtime_values(), "the sizes and strides within one must be fixed");
    check_strides(sample);
    spec.bytes = sample.bytes_touched();
    if (innermost < 0) return;

    const dim_t step = md.strides[innermost];
    require_layout(step >= sample.extent(), "each must lie after the one before");
    // A plan has only the last axis, so it cannot see that another would spoil a pack's alignment.
    require_layout(innermost == rank_ - 1 || step == sample.extent() || step % 4 == 0,
                   "one that follows only the first of their axes needs no gaps, or a stride that "
                   "is a multiple of 4");
    dim_t dense = step;
    for (int axis = innermost; axis >= 0; --axis) {
        if (md.dims[axis] == 1) continue;
        require_layout(md.strides[axis] == dense, "only the last of their axes may have gaps");
        dense = dense == runtime || md.dims[axis] == runtime ? runtime : dense * md.dims[axis];
    }
    require_layout(step <= max_elements / planned_samples_, "their stride is too large");
    spec.match = Match::samples;
    spec.sample_bytes = step * size_of(md.type);

    dim_t most = max_elements / step;
    for (int axis = 0; axis < rank_; ++axis) {
        most /= larger(dims_[axis], 1);
        if (dims_[axis] != 1 && varies(spec, axis) != varies(spec, rank_ - 1))
            uneven_rank_ = std::max(uneven_rank_, axis + 1);
    }
    most_samples_ = smaller(most_samples_, most);
}

[[gnu::hot]] void OpenBatch::find_sizes(dim_t samples, BatchSizes &sizes) const {
    require(rank_ > 0 || samples == 1, "samples is ", samples,
            "; it must be 1, because the primitive has no runtime size");
    require(samples >= 0 && samples <= most_samples_, "samples is ", samples,
            "; it must be from 0 to ", most_samples_);
    for (int axis = 0; axis < rank_ - 1; ++axis) {
        require_support(dims_[axis] != runtime || axis >= uneven_rank_,
                        "an operand varies along only some of the runtime axes, so one number of "
                        "samples does not tell its size; that needs bnorm_primitive_execute()");
        sizes[axis] = larger(dims_[axis], 1);
    }
    if (rank_ > 0) sizes[rank_ - 1] = samples;
}

[[gnu::hot]] bool OpenBatch::fits(const MemoryDesc &given, const ArgumentSpec &spec,
                                  const BatchSizes &sizes) const {
    const MemoryDesc &wanted = *spec.md;
    bool same =
        given.type == wanted.type && given.ndims == wanted.ndims && same_blocks(given, wanted);
    bool has_strides = true;
    for (int axis = rank_; same && axis < given.ndims; ++axis) {
        same = given.dims[axis] == wanted.dims[axis];
        has_strides &= given.strides[axis] == wanted.strides[axis] || given.padded_dims[axis] == 1;
    }
    dim_t stride = spec.sample_bytes;
    for (int axis = rank_ - 1; same && axis >= 0; --axis) {
        const dim_t size = given.dims[axis];
        same = size == (wanted.dims[axis] == runtime ? sizes[axis] : wanted.dims[axis]);
        has_strides &= size == 1 || given.strides[axis] * spec.alignment == stride;
        if (has_strides) stride *= size;
    }
    return same && (has_strides || given.elements() == 0);
}

dim_t OpenBatch::index_in(const ArgumentSpec &spec, const BatchSizes &sizes, dim_t sample) const {
    dim_t index = 0;
    dim_t inside = 1;
    for (int axis = rank_ - 1; axis >= 0; sample /= sizes[axis--]) {
        if (!varies(spec, axis)) continue;
        index += sample % sizes[axis] * inside;
        inside *= sizes[axis];
    }
    return index;
}

}  // namespace bnorm::impl
