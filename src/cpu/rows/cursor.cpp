#include "cpu/rows/cursor.hpp"

#include <algorithm>
#include <utility>

namespace bnorm::impl::cpu {
namespace {

// In elements, as for the other kernels.
constexpr dim_t prefetch_distance = 512;

// Makes the kernels that read a copy in this type prefetch from `next` on.
Rows fetching(Rows copy, bnorm_data_type_t type, const void *next) {
    copy.ahead = (reinterpret_cast<intptr_t>(next) - reinterpret_cast<intptr_t>(copy.data)) /
                 larger(size_of(type), 1);
    return copy;
}

}  // namespace

BatchCursor::BatchCursor(const RowPlan &plan, const Execution &execution, Buffers &buffers,
                         Range rows)
    : plan_(plan),
      execution_(execution),
      buffers_(buffers.rows),
      bench_(execution.bench_in(bnorm_f32, buffers)),
      end_(rows.end),
      rows_{rows.begin, rows.begin},
      next_row_(divide(rows.begin, plan.axes.runs.size)),
      next_(start_of(next_row_)) {}

Offsets BatchCursor::start_of(const Division &row) const {
    return plan_.axes.start_along_further(true, row.quotient) +
           plan_.axes.runs.stride * row.remainder;
}

bool BatchCursor::advance() {
    if (rows_.end == end_) return false;
    const dim_t tile_rows = plan_.axes.runs.size;
    const dim_t count =
        std::min({plan_.batch_rows, end_ - rows_.end, tile_rows - next_row_.remainder});
    rows_ = {rows_.end, rows_.end + count};
    next_row_.remainder += count;
    if (next_row_.remainder == tile_rows) next_row_ = {next_row_.quotient + 1, 0};
    start_ = std::exchange(next_, start_of(next_row_));
    // A prefetch past the end of a tensor would walk the page tables for every line.
    fetches_next_ = rows_.end + count <= execution_.extent.channels;
    return true;
}

// `start` and `ahead` are offsets in the tensor.
Rows BatchCursor::in_tensor(Role role, dim_t start, dim_t ahead) const {
    return {(array_of(plan_.fusion.tensors[role], execution_.args) + start).data,
            plan_.axes.runs.stride[role], ahead - start};
}

Rows BatchCursor::locate(Role role) const {
    const Operand &tensor = plan_.fusion.tensors[role];
    if (!tensor.in(execution_.args)) return {};
    const bool is_result = role == Role::result;
    // Within the caches, an adder's extra a whole batch ahead would push this one out of the first
    // level.
    const bool looks_near =
        is_result || (role == Role::extra && plan_.fusion.adder && !execution_.streams());
    const dim_t start = start_[role];
    const dim_t ahead = looks_near      ? start + prefetch_distance
                        : fetches_next_ ? next_[role]
                                        : start;
    if (!is_copied(role)) return in_tensor(role, start, ahead);

    const Rows copy = copy_of(role);
    if (!is_result) {
        const Window window = window_of({0, length(rows_)});
        strip_of(window, copy, plan_.type_of(role))
            .read({*tensor.layout, execution_.data_of(tensor)});
    }
    // Rows that are only transposed or converted are prefetched as if they were not. Outputs come
    // straight after, and a strip that writes one prefetches for itself.
    if (plan_.copied[role] || (is_result && plan_.fusion.staged.result)) return copy;
    return fetching(copy, plan_.type_of(role), in_tensor(role, is_result ? start : ahead, 0).data);
}

Rows BatchCursor::following() const {
    const dim_t rows =
        std::min({plan_.batch_rows, end_ - rows_.end, plan_.axes.runs.size - next_row_.remainder});
    if (rows != length(rows_)) return {};
    const dim_t stride = plan_.axes.runs.stride.src;
    // Between rows there may be gaps, which are not worth fetching.
    const dim_t distance = stride == plan_.length
                               ? prefetch_distance
                               : divide_up(prefetch_distance, plan_.length) * stride;
    return in_tensor(Role::src, next_.src, next_.src + distance);
}

Rows BatchCursor::adder_result() const {
    if (!plan_.fusion.stash) return {buffers_.input.data(), plan_.length, 0};
    return {(array_of(plan_.fusion.stash, execution_.args) + start_.src).data,
            plan_.axes.runs.stride.src, prefetch_distance};
}

// From memory, adding fetches the extra of the next batch, and normalizing then fetches its src.
Rows BatchCursor::adder_result_as_src() const {
    const Rows sum = adder_result();
    if (!execution_.streams() || !fetches_next_ || plan_.copied.src)
        return {sum.data, sum.stride, 0};
    return fetching(sum, plan_.fusion.input_type, in_tensor(Role::src, next_.src, 0).data);
}

Rows BatchCursor::narrowed(const Rows &copy) const {
    const bnorm_data_type_t type = plan_.fusion.input_type;
    bench_.stages().store_of(type)(copy.data, buffers_.input.data(), length(rows_) * copy.stride,
                                   false);
    return {buffers_.input.data(), copy.stride, 0};
}

Rows BatchCursor::copy_of(Role role) const {
    return {buffers_.copies[static_cast<int>(role)].data(), plan_.transposes() ? 1 : plan_.length,
            0};
}

Window BatchCursor::window_of(Range part) const {
    const Reduction &along = execution_.along;
    return {execution_.set.copies,
            {along.channels,
             {rows_.begin + part.begin, rows_.begin + part.end},
             {1, 0, copy_of(Role::src).stride}},
            {along.positions,
             {0, plan_.length},
             plan_.transposes() ? Spacing{1, 0, transposed_stride(length(rows_))}
                                : Spacing{plan_.length, 1, 0}}};
}

Strip BatchCursor::strip_of(const Window &window, const Rows &copy, bnorm_data_type_t type) const {
    const Range rows = window.channels.range;
    const dim_t skipped = (rows.begin - rows_.begin) * copy.stride;
    const dim_t count = plan_.transposes()
                            ? plan_.length * transposed_stride(length(rows_)) - skipped
                            : length(rows) * copy.stride;
    return {bench_, window, Array{copy.data, type} + skipped, count};
}

void BatchCursor::write(Range part, const Rows &input) const {
    const bool result_is_copied = is_copied(Role::result);
    const RowFusion &fusion = plan_.fusion;
    if (!result_is_copied && !fusion.rest.stored) return;
    const Window window = window_of(part);
    const Strip stored = strip_of(window, input, fusion.input_type);
    if (!result_is_copied) return stored.write(fusion.rest.stored);
    const Operand &result = fusion.tensors.result;
    strip_of(window, copy_of(Role::result), plan_.type_of(Role::result))
        .finish(fusion.rest, stored,
                {*result.layout, execution_.data_of(result), {}, execution_.streams()});
}

}  // namespace bnorm::impl::cpu
