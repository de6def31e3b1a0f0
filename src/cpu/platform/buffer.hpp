// Room in a thread's memory.
#pragma once

#include <cstddef>

#include "cpu/kernels/interface.hpp"

namespace bnorm::impl::cpu {

// Each has room for a pack past its end, which also keeps them out of each other's cache sets.
template <dim_t bytes>
class Buffer {
public:
    void *data() { return bytes_; }
    Array as(bnorm_data_type_t type) { return {bytes_, type}; }
    float *floats() { return static_cast<float *>(data()); }
    double *doubles() { return static_cast<double *>(data()); }

private:
    alignas(64) std::byte bytes_[bytes + max_lanes * sizeof(double) + 64];
};

}  // namespace bnorm::impl::cpu
