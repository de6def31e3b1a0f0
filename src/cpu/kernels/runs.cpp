#include "cpu/kernels/runs.hpp"

#include "cpu/kernels/families.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

const ByType<DataKernels> run_kernels = kernels_of<Runs>();

}  // namespace bnorm::impl::cpu::BNORM_TARGET
