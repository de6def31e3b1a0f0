#include "cpu/rows/worker.hpp"

#include <algorithm>

#include "cpu/channels/schedules.hpp"
#include "cpu/rows/cursor.hpp"
#include "cpu/rows/parameters.hpp"

namespace bnorm::impl::cpu {
namespace {

// A third sum is for a spread that is near the last digit of the mean, or a constant row.
constexpr int most_sums = 3;

// Calls `visit(rows, is_marked)` for each stretch of rows whose marks agree.
template <class Visit>
void for_each_stretch(const int32_t *marks, dim_t rows, const Visit &visit) {
    for (dim_t begin = 0, end = 0; begin < rows; begin = end) {
        while (end < rows && marks[end] == marks[begin]) ++end;
        visit(Range{begin, end}, marks[begin] != 0);
    }
}

// For rows that have the same scale and shift.
class RowWorker {
public:
    RowWorker(const RowPlan &plan, const PlannedReduction &fallback, const Execution &execution,
              Range rows, Buffers &buffers)
        : plan_(plan),
          fusion_(plan.fusion),
          kernels_(*plan.fusion.kernels),
          fallback_(fallback),
          execution_(execution),
          vectors_(execution.vectors),
          buffers_(buffers),
          values_(buffers.rows.values),
          options_{static_cast<float>(plan.length), static_cast<float>(vectors_.epsilon),
                   vectors_.about_zero, vectors_.inv_std.data != nullptr},
          all_(rows),
          cursor_(plan, execution, buffers, rows) {
        batch_.length = plan.length;
        batch_.rounding = fusion_.affine.rounding;
        batch_.activation = fusion_.activation ? &*fusion_.activation : nullptr;
        batch_.about_zero = options_.about_zero;
        batch_.room[0] = buffers.rows.room[0].floats();
        batch_.room[1] = buffers.rows.room[1].floats();
    }

    void run(const Sums &parameter_sums) {
        if (!set_parameters(plan_, execution_, all_.begin, buffers_, batch_))
            return fall_back(all_);
        const float *terms = terms_for(plan_, execution_, buffers_);
        // The weight of a row that has no scale of its own.
        if (kernels_.measure) std::fill_n(values_.coefficients.weight, plan_.batch_rows, 1.0F);
        while (cursor_.advance()) {
            batch_.rows = length(cursor_.rows());
            batch_.src = cursor_.locate(Role::src);
            batch_.diff_dst = cursor_.locate(Role::diff_dst);
            batch_.extra = cursor_.locate(Role::extra);
            batch_.result = cursor_.locate(Role::result);
            batch_.reach = std::min(execution_.reach,
                                    cursor_.is_copied(Role::result) ? Reach::far : Reach::memory);
            if (execution_.problem.backward) {
                backward(parameter_sums);
            } else {
                forward(terms);
            }
        }
    }

private:
    void fall_back(Range rows) const {
        run_channels(Normalizer(fallback_, fallback_.plan, execution_), rows, buffers_);
    }

    // Calls `visit(indices, done)` for the batch's places in the statistics.
    template <class Visit>
    void for_statistics(const Visit &visit) const {
        for_each_batch_of(execution_.along, cursor_.rows(), visit);
    }

    void run_steps_before(const Rows &copy, const void *inputs = nullptr) const {
        const Window window = cursor_.window_of({0, batch_.rows});
        Strip strip = cursor_.strip_of(window, copy, bnorm_f32);
        strip.inputs = inputs;
        strip.run(fusion_.rest.before);
    }

    void forward(const float *terms) {
        if (fusion_.adder) add(terms);
        if (!fusion_.rest.before.empty()) {
            run_steps_before(batch_.src);
            is_summed_ = false;
            if (fusion_.input_type != bnorm_f32) batch_.src = cursor_.narrowed(batch_.src);
        }
        const RowFindings findings = find_moments();
        write_statistics();

        const bool may_overlap =
            plan_.overlaps && !findings.has_out_of_range && !(options_.about_zero && batch_.shift);
        batch_.following = may_overlap ? cursor_.following() : Rows{};
        is_summed_ = batch_.following.data != nullptr;
        if (!is_summed_) return write_results(plan_.forward, findings.has_out_of_range);
        center_on_zero();
        kernels_.forward_and_sum(batch_, values_);
    }

    void add(const float *terms) {
        RowBatch adding = batch_;
        adding.shift = terms;
        adding.result = cursor_.adder_result();
        center_on_zero();
        fusion_.adder->add(adding, values_);
        is_summed_ = true;
        batch_.src = cursor_.adder_result_as_src();
        batch_.extra = {};
    }

    void center_on_zero() {
        std::fill_n(values_.half_center, round_up(batch_.rows, max_lanes), 0.0F);
    }

    // Only rows whose mean is far from their center get a new one, so a row's bits do not depend on
    // the others in its batch.
    RowFindings find_moments() {
        const bool may_center = execution_.problem.recipe.statistics == Statistics::moments;
        // Of short rows, one in most batches would be far from zero by chance.
        const bool starts_centered = may_center && plan_.transposes();
        if (starts_centered) {
            kernels_.average(batch_, values_);
        } else if (!is_summed_) {
            center_on_zero();
        }
        if (options_.about_zero) std::fill_n(values_.first, batch_.rows, 0.0F);

        for (int sums = starts_centered ? 2 : 1;; ++sums) {
            if (sums > 1 || !is_summed_)
                (options_.about_zero ? kernels_.sum_squares : kernels_.sum_deviations)(batch_,
                                                                                       values_);
            const bool is_last = !may_center || sums == most_sums;
            const RowFindings findings =
                plan_.math.from_moments(options_, values_, batch_.rows, !is_last);
            if (!findings.has_far_center) return findings;
        }
    }

    void write_statistics() const {
        const ChannelVectors &out = vectors_;
        if (!out.variance.data && !out.inv_std.data) return;
        const auto write = execution_.math_in(bnorm_f32).write;
        for_statistics([&](const Indices &at, dim_t done) {
            if (out.mean.data) write(values_.mean + done, out.mean, at);
            if (out.variance.data) write(values_.variance + done, out.variance, at);
            if (out.inv_std.data) write(values_.inv_std + done, out.inv_std, at);
        });
    }

    // The parameters' sums come first, because the result may overwrite what they read.
    void backward(const Sums &parameter_sums) {
        read_statistics();
        if (!fusion_.rest.before.empty()) run_steps_before(batch_.diff_dst, recompute());
        if (batch_.result.data) kernels_.sum_gradients(batch_, values_);
        if (parameter_sums.first)
            kernels_.sum_parameters(batch_, values_, parameter_sums.first, parameter_sums.second);
        if (batch_.result.data == nullptr) return;
        const RowFindings findings = plan_.math.from_gradients(options_, values_, batch_.rows);
        write_results(kernels_.backward, findings.has_out_of_range);
    }

    void read_statistics() {
        const auto read = execution_.math_in(bnorm_f32).read;
        for_statistics([&](const Indices &at, dim_t done) {
            read(vectors_.mean, at, 0, values_.mean + done);
            if (options_.has_inv_std) return read(vectors_.inv_std, at, 0, values_.inv_std + done);
            read(vectors_.variance, at, 0, values_.variance + done);
        });
        plan_.math.from_statistics(options_, values_, batch_.rows);

        const auto *found = static_cast<const double *>(vectors_.found_inv_std.data);
        if (found == nullptr) return;
        for_statistics([&](const Indices &at, dim_t done) {
            for (dim_t i = 0; i < at.count; ++i) {
                const double r = found[at.offsets ? at.offsets[i] : at.first + i];
                if (r != 0) values_.inv_std[done + i] = static_cast<float>(r);
            }
        });
        RowOptions given = options_;
        given.has_inv_std = true;
        plan_.math.from_statistics(given, values_, batch_.rows);
    }

    // Gives the activation's input, in the room for a copy of the result, which is still free.
    const void *recompute() const {
        RowBatch forward = batch_;
        forward.result = cursor_.copy_of(Role::result);
        forward.reach = Reach::near;
        kernels_.forward(forward, values_);
        return forward.result.data;
    }

    void write_results(RowKernel kernel, bool has_out_of_range) {
        if (!has_out_of_range) return apply({0, batch_.rows}, kernel);
        defer_rows_that_are_finite();
        const dim_t first = cursor_.rows().begin;
        for_each_stretch(values_.is_out_of_range, batch_.rows, [&](Range part, bool is_deferred) {
            if (is_deferred) return fall_back({first + part.begin, first + part.end});
            apply(part, kernel);
        });
    }

    // A row that holds NaN or infinity has no better result in f64.
    void defer_rows_that_are_finite() {
        for (const Rows &tensor : {batch_.src, batch_.diff_dst}) {
            if (tensor.data == nullptr) continue;
            RowBatch probe = batch_;
            probe.src = tensor;
            kernels_.average(probe, values_);
            const float *averages = values_.half_center;
            int32_t *marks = values_.is_out_of_range;
            const dim_t rows = batch_.rows;
#pragma omp simd
            for (dim_t i = 0; i < rows; ++i) marks[i] &= averages[i] * 0 == 0 ? 1 : 0;
        }
    }

    void apply(Range part, RowKernel kernel) {
        const auto skip_to_part = [&](Rows &tensor, bnorm_data_type_t type) {
            tensor.data = (Array{tensor.data, type} + part.begin * tensor.stride).data;
        };
        RowBatch batch = batch_;
        // Transposed rows share their vectors, so all are computed and some are kept.
        if (length(part) < batch_.rows && !plan_.transposes()) {
            skip_to_part(batch.src, fusion_.input_type);
            skip_to_part(batch.diff_dst, plan_.type_of(Role::diff_dst));
            skip_to_part(batch.result, plan_.type_of(Role::result));
            skip_to_part(batch.extra, plan_.type_of(Role::extra));
            batch.rows = length(part);
            batch.first_value = part.begin;
        }
        if (fusion_.quantization) find_weights(part, batch);
        kernel(batch, values_);
        cursor_.write(part, batch_.src);
    }

    // The kernels multiply each row by the inverse of its scale.
    void find_weights(Range part, const RowBatch &batch) {
        kernels_.measure(batch, values_);
        const dim_t first = cursor_.rows().begin + part.begin;
        const dim_t rows = length(part);
        float *weights = values_.coefficients.weight + part.begin;
        write_scales(execution_.bench_in(bnorm_f32, buffers_), *fusion_.quantization,
                     execution_.along.channels, {first, first + rows}, weights);
#pragma omp simd
        for (dim_t i = 0; i < rows; ++i) weights[i] = 1 / weights[i];
    }

    const RowPlan &plan_;
    const RowFusion &fusion_;
    const RowKernels &kernels_;
    const PlannedReduction &fallback_;
    const Execution &execution_;
    const ChannelVectors &vectors_;
    Buffers &buffers_;
    RowValues &values_;
    RowOptions options_;
    Range all_;
    BatchCursor cursor_;
    RowBatch batch_{};
    bool is_summed_ = false;  // About zero, by the adder or while the batch before was written.
};

}  // namespace

void run_rows(const RowPlan &plan, const PlannedReduction &fallback, const Execution &execution,
              Range rows, const Sums &parameter_sums, Buffers &buffers) {
    const RowFusion &fusion = plan.fusion;
    for (Range alike{0, rows.begin}; alike.end < rows.end;) {
        const dim_t end =
            fusion.baked.empty() ? rows.end : round_up(alike.end + 1, fusion.baked_rows);
        alike = {alike.end, smaller(end, rows.end)};
        RowWorker(plan, fallback, execution, alike, buffers).run(parameter_sums);
    }
}

}  // namespace bnorm::impl::cpu
