// Reads and writes any layout and type, a batch of elements at a time, through doubles.
#pragma once

#include <array>

#include "common/memory/numbering.hpp"

namespace bnorm::impl::cpu {

constexpr dim_t batch_size = 256;
using Values = std::array<double, batch_size>;

// Up to batch_size numbered elements of one tensor. A null tensor gives a batch that is never used.
class Batch {
public:
    Batch(const MemoryDesc *md, const Numbering &numbering, Range range);

    dim_t offset(dim_t i) const { return offsets_[i]; }

    // `base` is the offset along the axes that the numbering does not have.
    void read(const void *tensor, dim_t base, Values &values) const;
    void write(void *tensor, dim_t base, const Values &values) const;

private:
    bnorm_data_type_t type_;
    dim_t count_;
    std::array<dim_t, batch_size> offsets_;
};

// Sets the padding of a blocked tensor to zero, or every element of a tensor.
void zero_padding(const MemoryDesc &md, void *tensor);
void zero_elements(const MemoryDesc &md, void *tensor);

}  // namespace bnorm::impl::cpu
