#include "cpu/binding.hpp"

#include "cpu/host_storage.hpp"
#include "cpu/strided.hpp"

namespace bnorm::impl::cpu {

Array array_of(const Memory *memory) {
    return {host_data(memory), memory ? memory->md.type : bnorm_f32};
}

Job job_of(const Problem &problem, const Arguments &args, bool streaming) {
    return {array_of(args[BNORM_ARG_SRC]),
            array_of(args[BNORM_ARG_DIFF_DST]),
            array_of(problem.result_in(args)),
            array_of(problem.residual_in(args)),
            host_data<uint8_t>(args[BNORM_ARG_WORKSPACE]),
            {},
            {},
            problem.activation,
            problem.stats_are_given(),
            streaming,
            false};
}

Parameters parameters_of(const Problem &problem, const Arguments &args) {
    Parameters p{};
    p.mean = array_of(args[BNORM_ARG_MEAN]);
    p.variance = array_of(args[BNORM_ARG_VARIANCE]);
    p.inv_std = array_of(args[BNORM_ARG_INV_STD]);
    if (problem.kind == Problem::Kind::batch) {
        p.scale = array_of(args[BNORM_ARG_SCALE]);
        p.shift = array_of(args[BNORM_ARG_SHIFT]);
    }
    if (problem.kind != Problem::Kind::layer) {
        p.diff_scale = array_of(args[BNORM_ARG_DIFF_SCALE]);
        p.diff_shift = array_of(args[BNORM_ARG_DIFF_SHIFT]);
    }
    p.running_mean = array_of(args[BNORM_ARG_RUNNING_MEAN]);
    p.running_variance = array_of(args[BNORM_ARG_RUNNING_VARIANCE]);
    if (const Memory *summary = problem.summary_in(args)) {
        for (int row = 0; row < summary_rows; ++row)
            p.summary[row] = array_of(summary) + row * problem.channels.count();
    }
    p.epsilon = problem.epsilon;
    p.count = static_cast<double>(problem.positions.count());
    p.batch_weight = batch_weight_in(args);
    p.running_limit = running_limit_in(problem, args);
    p.phase = problem.phase;
    p.frozen = problem.stats_are_given();
    p.about_zero = problem.has(bnorm_rms_norm);
    p.unbiased = problem.has(bnorm_unbiased_running_variance);
    return p;
}

void zero_output_padding(const Problem &problem, const Job &job) {
    if (job.result.data) zero_padding(*problem.data.result, job.result.data);
    if (problem.backward && job.residual.data)
        zero_padding(*problem.data.diff_dst, job.residual.data);
}

Parameters without_outputs(const Problem &problem, Parameters parameters) {
    Parameters &p = parameters;
    p.diff_scale = p.diff_shift = p.running_mean = p.running_variance = {};
    if (!problem.backward && !p.frozen) p.mean = p.variance = p.inv_std = {};
    return parameters;
}

}  // namespace bnorm::impl::cpu
