#include "cpu/rows/worker.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "cpu/channels/schedules.hpp"
#include "cpu/platform/host_storage.hpp"

namespace bnorm::impl::cpu {
namespace {

// A third sum is for a spread that is near the last digit of the mean, or a constant row.
constexpr int most_sums = 3;

// In elements, as for the other kernels.
constexpr dim_t prefetch_distance = 512;

// Calls `visit(rows, is_marked)` for each stretch of rows whose marks agree.
template <class Visit>
void for_each_stretch(const int32_t *marks, dim_t rows, const Visit &visit) {
    for (dim_t begin = 0, end = 0; begin < rows; begin = end) {
        while (end < rows && marks[end] == marks[begin]) ++end;
        visit(Range{begin, end}, marks[begin] != 0);
    }
}

// Makes the kernels that read a copy in this type prefetch from `next` on.
Rows fetching(Rows copy, bnorm_data_type_t type, const void *next) {
    copy.ahead =
        (reinterpret_cast<intptr_t>(next) - reinterpret_cast<intptr_t>(copy.data)) / size_of(type);
    return copy;
}

}  // namespace

RowWorker::RowWorker(const RowPlan &plan, const Normalizer &careful, Buffers &buffers)
    : plan_(plan),
      careful_(careful),
      problem_(careful.reduction().problem),
      channel_math_(careful.kernel_set().channels.f32),
      buffers_(buffers),
      options_{static_cast<float>(plan.length), static_cast<float>(problem_.recipe.epsilon),
               careful.vectors().about_zero, careful.vectors().inv_std.data != nullptr},
      values_(buffers.rows.values),
      tensors_(careful.binding().data) {
    tensors_.src = host_data(problem_.data.src.in(*careful.binding().args));
    batch_.rounding = problem_.recipe.normalized_rounding;
    batch_.length = plan.length;
    batch_.about_zero = options_.about_zero;
    // The weight of a row that has no scale of its own.
    if (plan.kernels.measure) std::fill_n(values_.coefficients.weight, plan.batch_rows, 1.0F);
    batch_.room[0] = buffers.rows.room[0].floats();
    batch_.room[1] = buffers.rows.room[1].floats();
}

const float *RowWorker::arrange(const RowKernels &kernels, const void *in_order,
                                float *room) const {
    if (kernels.arrange == nullptr) return static_cast<const float *>(in_order);
    kernels.arrange(static_cast<const float *>(in_order), plan_.length, room);
    return room;
}

void RowWorker::prepare_bias() {
    const MemoryDesc &layout = *problem_.bias.layout;
    float *room = buffers_.rows.bias.floats();
    window_of({0, 1}).read(layout, host_data(problem_.bias.in(*careful_.binding().args)),
                           careful_.kernel_set().stages.f32.load_of(layout.type), room,
                           buffers_.rows.unconverted.data());
    bias_ = arrange(*plan_.addition.kernels, room, room);
}

Fusions RowWorker::fusions() const {
    return {problem_, careful_.kernel_set(), bnorm_f32, *careful_.binding().args, buffers_.chain};
}

Chain RowWorker::chain() const {
    return {careful_.kernel_set(), bnorm_f32, *careful_.binding().args, buffers_.chain};
}

void RowWorker::run(Range rows, const Sums &parameter_sums) {
    if (problem_.bias && plan_.addition.kernels) prepare_bias();
    if (plan_.folding.steps == 0) {
        const auto prepare = [&](auto parameter, float *room) {
            const Array in_order = (careful_.*parameter)({0, plan_.length}, {room, bnorm_f32});
            return arrange(plan_.kernels, in_order.data, room);
        };
        if (careful_.has_shift())
            batch_.shift = prepare(&Normalizer::shift_at, buffers_.rows.shift.floats());
        batch_.scale = prepare(&Normalizer::scale_at, buffers_.rows.scale.floats());
        return run_batches(rows, parameter_sums);
    }
    for (Range alike{0, rows.begin}; alike.end < rows.end;) {
        alike = {alike.end, smaller(round_up(alike.end + 1, plan_.folding.rows), rows.end)};
        if (fold_parameters(alike.begin)) {
            run_batches(alike, parameter_sums);
        } else {
            run_channels(careful_, alike, buffers_);
        }
    }
}

bool RowWorker::fold_parameters(dim_t row) {
    const dim_t length = plan_.length;
    const auto start = [&](auto parameter, float *room) {
        const Array in_order = (careful_.*parameter)({0, length}, {room, bnorm_f32});
        if (in_order.data != room) std::copy_n(static_cast<float *>(in_order.data), length, room);
        return room;
    };
    float *scale = start(&Normalizer::scale_at, buffers_.rows.scale.floats());
    float *shift = start(&Normalizer::shift_at, buffers_.rows.shift.floats());
    first_row_ = row;
    for (size_t i = 0; i < plan_.folding.steps; ++i) {
        const Step &step = problem_.recipe.steps[i];
        if (step.formula.kind >= step_multiply)
            chain().combine(step, {scale, length}, window_of({0, 1}));
        chain().combine(step, {shift, length}, window_of({0, 1}));
    }
    float zero = 0;
    int32_t shifts = 0;
#pragma omp simd reduction(+ : zero) reduction(| : shifts)
    for (dim_t i = 0; i < length; ++i) {
        zero += scale[i] * 0 + shift[i] * 0;
        shifts |= shift[i] != 0 ? 1 : 0;
    }
    batch_.scale = arrange(plan_.kernels, scale, scale);
    batch_.shift = shifts != 0 ? arrange(plan_.kernels, shift, shift) : nullptr;
    return zero == 0;
}

void RowWorker::run_batches(Range rows, const Sums &parameter_sums) {
    const MergedAxes &axes = plan_.axes;
    const auto start_of = [&](const Division &row) {
        return axes.start_along_further(true, row.quotient) + axes.runs.stride * row.remainder;
    };
    Division row = divide(rows.begin, axes.runs.size);
    Offsets next = start_of(row);
    for (first_row_ = rows.begin; first_row_ < rows.end; first_row_ += batch_.rows) {
        batch_.rows =
            std::min({plan_.batch_rows, rows.end - first_row_, axes.runs.size - row.remainder});
        row.remainder += batch_.rows;
        if (row.remainder == axes.runs.size) row = {row.quotient + 1, 0};
        const Offsets start = std::exchange(next, start_of(row));
        // A prefetch past the end of a tensor would walk the page tables for every line.
        const bool has_next = first_row_ + 2 * batch_.rows <= problem_.space.channels.count();
        const Offsets &ahead = has_next ? next : start;
        const dim_t rows_ahead = has_next ? batch_.rows : 0;

        batch_.src =
            problem_.addend && plan_.addition.kernels
                ? add_to_src(in_tensor(Role::src, start.src, ahead.src), start.src, rows_ahead)
                : locate(Role::src, start.src, ahead.src);
        if (problem_.backward && plan_.addition.kernels)
            batch_.addend = locate_addend(problem_.diff_sum, rows_ahead);
        batch_.diff_dst = locate(Role::diff_dst, start.diff_dst, ahead.diff_dst);
        batch_.result = locate(Role::result, start.result, start.result + prefetch_distance);
        batch_.reach = std::min(careful_.binding().reach,
                                is_copied(Role::result) ? Reach::far : Reach::memory);
        const dim_t rows_after =
            smaller(rows.end - first_row_ - batch_.rows, axes.runs.size - row.remainder);
        batch_.following = locate_following(next.src, smaller(rows_after, plan_.batch_rows));
        if (problem_.backward) {
            backward(parameter_sums);
        } else {
            forward();
        }
    }
}

bool RowWorker::is_copied(Role role) const {
    if (plan_.copied[role] || plan_.staged[role]) return true;
    const dim_t stride = plan_.narrow_stride;
    return plan_.is_narrow() && (plan_.length != stride || plan_.axes.runs.stride[role] != stride ||
                                 batch_.rows * stride % max_lanes != 0);
}

// `start` and `ahead` are offsets in the tensor.
Rows RowWorker::in_tensor(Role role, dim_t start, dim_t ahead) const {
    return {(Array{tensors_[role], problem_.data[role].layout->type} + start).data,
            plan_.axes.runs.stride[role], ahead - start};
}

// Where the kernels find the batch in one tensor.
Rows RowWorker::locate(Role role, dim_t start, dim_t ahead) const {
    if (tensors_[role] == nullptr) return {};
    if (!is_copied(role)) return in_tensor(role, start, ahead);

    const bool is_result = role == Role::result;
    if (!is_result) copy_in(role);
    if (role == Role::src && problem_.addend) {
        const Span span{copy_of(role).data, batch_.rows * copy_of(role).stride};
        fusions().add(span, window_of({0, batch_.rows}));
        fusions().round_sum(span);
    }
    // Rows that are only padded or converted are prefetched as if they were not. Outputs come
    // straight after, and a stage that writes one prefetches for itself.
    if (plan_.copied[role] || (is_result && plan_.staged.result)) return copy_of(role);
    return fetching(copy_of(role), plan_.type_of(role, problem_),
                    in_tensor(role, is_result ? start : ahead, 0).data);
}

// It is null unless that batch can be summed while this one is written.
Rows RowWorker::locate_following(dim_t start, dim_t rows) const {
    if (!plan_.overlaps || rows != batch_.rows || (options_.about_zero && batch_.shift)) return {};
    const dim_t stride = plan_.axes.runs.stride.src;
    // Between rows there may be gaps, which are not worth fetching.
    const dim_t distance = stride == plan_.length
                               ? prefetch_distance
                               : divide_up(prefetch_distance, plan_.length) * stride;
    return in_tensor(Role::src, start, start + distance);
}

Rows RowWorker::locate_addend(const Operand &addend, dim_t rows_ahead) const {
    const Array tensor = array_of(addend, *careful_.binding().args);
    const dim_t stride = plan_.addition.stride;
    if (tensor.data == nullptr) return {};
    return {(tensor + first_row_ * stride).data, stride, rows_ahead * stride};
}

bool RowWorker::rounds_sum_in_stage() const {
    return plan_.staged.src && problem_.recipe.sum_rounding != bnorm_data_type_undef;
}

// From memory, adding fetches the addend of the next batch, and normalizing then fetches its src.
Rows RowWorker::add_to_src(const Rows &src, dim_t start, dim_t rows_ahead) {
    const bnorm_data_type_t type = problem_.data.src.layout->type;
    RowBatch adding = batch_;
    adding.src = src;
    adding.addend = locate_addend(problem_.addend, rows_ahead);
    // Within the caches, a whole batch ahead would only push this one out of the first level.
    const bool is_far = careful_.streams();
    if (!is_far) adding.addend.ahead = prefetch_distance;
    adding.shift = bias_;
    adding.result = copy_of(Role::src);
    if (plan_.addition.is_at_home) {
        adding.result = {(array_of(problem_.sum, *careful_.binding().args) + start).data,
                         src.stride, prefetch_distance};
    }
    plan_.addition.kernels->add(adding, values_);
    if (rounds_sum_in_stage())
        fusions().round_sum({adding.result.data, batch_.rows * plan_.length});
    if (!is_far) return {adding.result.data, adding.result.stride, 0};
    return fetching(adding.result, plan_.type_of(Role::src, problem_),
                    (Array{src.data, type} + src.ahead).data);
}

Rows RowWorker::copy_of(Role role) const {
    return {buffers_.rows.copies[static_cast<int>(role)].data(),
            plan_.is_narrow() ? plan_.narrow_stride : plan_.length, 0};
}

Window RowWorker::window_of(Range part) const {
    const Reduction &reduction = careful_.reduction();
    return {careful_.kernel_set().copies,
            {reduction.channels,
             {first_row_ + part.begin, first_row_ + part.end},
             {1, 0, copy_of(Role::src).stride}},
            {reduction.positions, {0, plan_.length}, {1, 0, 1}}};
}

void RowWorker::copy_in(Role role) const {
    const MemoryDesc &layout = *problem_.data[role].layout;
    void *tensor = tensors_[role];
    const Rows copy = copy_of(role);
    const Window window = window_of({0, batch_.rows});
    const dim_t elements = batch_.rows * copy.stride;
    const bool is_padded = plan_.length < copy.stride;
    const LoadStage load = careful_.kernel_set().stages.f32.load_of(layout.type);
    void *unconverted = plan_.staged[role] ? buffers_.rows.unconverted.data() : copy.data;
    const Array values{copy.data, plan_.type_of(role, problem_)};
    std::memset((values + elements).data, 0, max_lanes * size_of(values.type));
    if (plan_.staged[role] && !is_padded)
        return window.read(layout, tensor, load, copy.data, unconverted);
    if (is_padded) std::memset(unconverted, 0, elements * size_of(layout.type));
    window.copy(layout, tensor, unconverted, Window::Direction::into_buffer);
    if (plan_.staged[role]) load(unconverted, copy.data, elements);
}

void RowWorker::copy_out(Range part, void *values) {
    const MemoryDesc &layout = *problem_.data.result.layout;
    void *tensor = tensors_.result;
    const Window window = window_of(part);
    if (plan_.staged.result) {
        const dim_t stride = copy_of(Role::result).stride;
        const Span span{values, length(part) * stride};
        if (problem_.backward) {
            fusions().add_gradient_of_sum(span, window);
        } else {
            chain().run(problem_.recipe.steps, plan_.folding.steps, span, window);
            write_sum(part);
        }
        if (problem_.result_scales) {
            find_result_scales(part, batch_, values);
            fusions().divide_by_scales(span, window);
        }
        const StoreStage store = careful_.kernel_set().stages.f32.store_of(layout.type);
        values = buffers_.rows.unconverted.data();
        if (stride == plan_.length)
            return window.write(layout, tensor, store, span.values, values, careful_.streams());
        store(span.values, values, span.count, false);
    }
    window.copy(layout, tensor, values, Window::Direction::into_tensor);
}

// They are found from the values of a copy, or if that is null, by the batch's kernels.
void RowWorker::find_result_scales(Range part, const RowBatch &batch, void *values) {
    const StepKernels &kernels = careful_.kernel_set().steps.f32;
    const dim_t rows = length(part);
    // The statistics have been written, so their room is free.
    float *scales = values_.variance + part.begin;
    if (values) {
        std::fill_n(scales, rows, 0.0F);
        kernels.measure(
            {rows, plan_.length, values, nullptr, copy_of(Role::result).stride, nullptr, 0, false},
            scales);
    } else {
        plan_.kernels.measure(batch, values_);
    }
    kernels.find_scales(problem_.recipe.quantization, scales, rows);
    careful_.write_result_scales({first_row_ + part.begin, first_row_ + part.end}, scales);
    float *weights = values_.coefficients.weight + part.begin;
#pragma omp simd
    for (dim_t i = 0; i < rows; ++i) weights[i] = 1 / scales[i];
}

// It comes after the steps, because it may be in place of an operand.
void RowWorker::write_sum(Range part) const {
    if (!problem_.sum || plan_.addition.is_at_home) return;
    const Rows copy = copy_of(Role::src);
    const Array values =
        Array{copy.data, plan_.type_of(Role::src, problem_)} + part.begin * copy.stride;
    if (values.type == bnorm_f32)
        return fusions().write(problem_.sum, {values.data, length(part) * copy.stride},
                               window_of(part));
    window_of(part).copy(*problem_.sum.layout, host_data(problem_.sum.in(*careful_.binding().args)),
                         values.data, Window::Direction::into_tensor);
}

void RowWorker::center_on_zero() {
    std::fill_n(values_.half_center, round_up(batch_.rows, max_lanes), 0.0F);
}

// Only rows whose mean is far from their center get a new one, so a row's bits do not depend on the
// others in its batch.
RowFindings RowWorker::find_moments() {
    const RowKernels &kernels = plan_.kernels;
    const bool may_center = problem_.recipe.statistics == Statistics::moments;
    const bool starts_centered = may_center && plan_.length < shortest_about_zero;
    if (starts_centered) {
        kernels.average(batch_, values_);
    } else if (!was_summed_early_) {
        center_on_zero();
    }
    if (options_.about_zero) std::fill_n(values_.first, batch_.rows, 0.0F);

    // The kernel that added has taken the first sums, unless a stage rounded its result.
    const bool is_summed = was_summed_early_ || (plan_.addition.kernels && !rounds_sum_in_stage());
    for (int sums = starts_centered ? 2 : 1;; ++sums) {
        if (sums > 1 || !is_summed)
            (options_.about_zero ? kernels.sum_squares : kernels.sum_deviations)(batch_, values_);
        const bool is_last = !may_center || sums == most_sums;
        const RowFindings findings =
            plan_.math.from_moments(options_, values_, batch_.rows, !is_last);
        if (!findings.has_far_center) return findings;
    }
}

void RowWorker::forward() {
    const RowFindings findings = find_moments();
    const Reduction &reduction = careful_.reduction();
    const ChannelVectors &out = careful_.vectors();
    if (out.variance.data || out.inv_std.data) {
        for_each_batch_of(reduction.channels, reduction.channel_placement,
                          {first_row_, first_row_ + batch_.rows},
                          [&](const Indices &at, dim_t done) {
                              if (out.mean.data)
                                  channel_math_.write(values_.mean + done, out.mean, at);
                              if (out.variance.data)
                                  channel_math_.write(values_.variance + done, out.variance, at);
                              if (out.inv_std.data)
                                  channel_math_.write(values_.inv_std + done, out.inv_std, at);
                          });
    }
    was_summed_early_ = batch_.following.data && !findings.has_out_of_range;
    if (!was_summed_early_) return write_results(plan_.kernels.forward, findings.has_out_of_range);
    center_on_zero();
    plan_.kernels.forward_and_sum(batch_, values_);
}

// The parameters' sums come first, because the result may overwrite what they read.
void RowWorker::backward(const Sums &parameter_sums) {
    const Reduction &reduction = careful_.reduction();
    const ChannelVectors &given = careful_.vectors();
    for_each_batch_of(reduction.channels, reduction.channel_placement,
                      {first_row_, first_row_ + batch_.rows}, [&](const Indices &at, dim_t done) {
                          channel_math_.read(given.mean, at, 0, values_.mean + done);
                          if (options_.has_inv_std)
                              return channel_math_.read(given.inv_std, at, 0,
                                                        values_.inv_std + done);
                          channel_math_.read(given.variance, at, 0, values_.variance + done);
                      });
    plan_.math.from_statistics(options_, values_, batch_.rows);
    if (given.found_inv_std.data) take_found_statistics();
    if (problem_.recomputes()) pass_back_through_activation();
    if (batch_.result.data) plan_.kernels.sum_gradients(batch_, values_);
    if (parameter_sums.first)
        plan_.kernels.sum_parameters(batch_, values_, parameter_sums.first, parameter_sums.second);
    if (batch_.result.data == nullptr) return;
    const RowFindings findings = plan_.math.from_gradients(options_, values_, batch_.rows);
    write_results(plan_.kernels.backward, findings.has_out_of_range);
}

void RowWorker::take_found_statistics() {
    const Reduction &reduction = careful_.reduction();
    const auto *found = static_cast<const double *>(careful_.vectors().found_inv_std.data);
    for_each_batch_of(reduction.channels, reduction.channel_placement,
                      {first_row_, first_row_ + batch_.rows}, [&](const Indices &at, dim_t done) {
                          for (dim_t i = 0; i < at.count; ++i) {
                              const double r = found[at.offsets ? at.offsets[i] : at.first + i];
                              if (r != 0) values_.inv_std[done + i] = static_cast<float>(r);
                          }
                      });
    RowOptions given = options_;
    given.has_inv_std = true;
    plan_.math.from_statistics(given, values_, batch_.rows);
}

// The room for a copy of the result is still free, and takes the activation's input.
void RowWorker::pass_back_through_activation() {
    RowBatch forward = batch_;
    forward.result = copy_of(Role::result);
    forward.reach = Reach::near;
    plan_.kernels.forward(forward, values_);
    careful_.kernel_set().steps.f32.pass_back(
        problem_.recipe.activation(), {batch_.diff_dst.data, batch_.rows * batch_.diff_dst.stride},
        forward.result.data, {});
}

void RowWorker::write_results(RowKernel kernel, bool has_out_of_range) {
    if (!has_out_of_range) return apply({0, batch_.rows}, kernel);
    defer_rows_that_are_finite();
    for_each_stretch(values_.is_out_of_range, batch_.rows, [&](Range part, bool is_deferred) {
        if (!is_deferred) return apply(part, kernel);
        run_channels(careful_, {first_row_ + part.begin, first_row_ + part.end}, buffers_);
    });
}

// A row that holds NaN or infinity has no better result in f64.
void RowWorker::defer_rows_that_are_finite() {
    for (const Rows &tensor : {batch_.src, batch_.diff_dst}) {
        if (tensor.data == nullptr) continue;
        RowBatch probe = batch_;
        probe.src = tensor;
        plan_.kernels.average(probe, values_);
        const float *averages = values_.half_center;
        int32_t *marks = values_.is_out_of_range;
        const dim_t rows = batch_.rows;
#pragma omp simd
        for (dim_t i = 0; i < rows; ++i) marks[i] &= averages[i] * 0 == 0 ? 1 : 0;
    }
}

void RowWorker::apply(Range part, RowKernel kernel) {
    const auto from_part = [&](Rows tensor, Role role) {
        tensor.data =
            (Array{tensor.data, plan_.type_of(role, problem_)} + part.begin * tensor.stride).data;
        return tensor;
    };
    RowBatch batch = batch_;
    bool copies = is_copied(Role::result);
    if (length(part) < batch_.rows && plan_.is_narrow()) {
        // Narrow rows share their vectors, so all are computed and some are kept.
        batch.result = copy_of(Role::result);
        batch.reach = Reach::near;
        copies = true;
    } else if (length(part) < batch_.rows) {
        batch.src = from_part(batch.src, Role::src);
        batch.diff_dst = from_part(batch.diff_dst, Role::diff_dst);
        batch.result = from_part(batch.result, Role::result);
        if (batch.addend.data) batch.addend = from_part(batch.addend, Role::src);
        batch.rows = length(part);
        batch.first_value = part.begin;
    }
    if (problem_.result_scales && !plan_.staged.result) find_result_scales(part, batch, nullptr);
    kernel(batch, values_);
    if (!plan_.staged.result) write_sum(part);
    if (copies) copy_out(part, from_part(copy_of(Role::result), Role::result).data);
}

}  // namespace bnorm::impl::cpu
