// The stack memory behind the sums and coefficients of a block.
#pragma once

#include <cstddef>

#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

// Each array has room for a pack past the block.
class RealsBuffer {
public:
    Array as(bnorm_data_type_t real) { return {bytes_, real}; }

private:
    alignas(64) std::byte bytes_[max_block_bytes + max_lanes * sizeof(double) + 64];
};

class SumsBuffer {
public:
    Sums as(bnorm_data_type_t real) { return {center_.as(real), totals_[0], totals_[1]}; }

private:
    RealsBuffer center_;
    alignas(64) double totals_[2][max_block<float> + max_lanes];
};

class CoefficientsBuffer {
public:
    Coefficients as(bnorm_data_type_t real) {
        return {arrays_[0].as(real), arrays_[1].as(real), arrays_[2].as(real), arrays_[3].as(real)};
    }

private:
    RealsBuffer arrays_[4];
};

}  // namespace bnorm::impl::cpu
