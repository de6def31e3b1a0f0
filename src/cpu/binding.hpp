// Turns the arguments of an execution into what kernels take.
#pragma once

#include "common/problem.hpp"
#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

// Real, and the most channels or positions in a block of it.
inline bnorm_data_type_t real_of(const Problem &problem) {
    return problem.wide ? bnorm_f64 : bnorm_f32;
}
inline dim_t max_block_of(const Problem &problem) {
    return problem.wide ? max_block<double> : max_block<float>;
}

Array array_of(const Memory *memory);
Job job_of(const Problem &problem, const Arguments &args, bool streaming);
Parameters parameters_of(const Problem &problem, const Arguments &args);

// For sweeps that visit real elements only.
void zero_output_padding(const Problem &problem, const Job &job);

// The parameters for a thread that must leave the writing to another.
Parameters without_outputs(const Problem &problem, Parameters parameters);

}  // namespace bnorm::impl::cpu
