#include "cpu/kernels/columns.hpp"

#include "cpu/kernels/families.hpp"

namespace bnorm::impl::cpu::BNORM_TARGET {

const ByType<DataKernels> column_kernels = kernels_of<Columns>();

}  // namespace bnorm::impl::cpu::BNORM_TARGET
