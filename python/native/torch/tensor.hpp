// PyTorch's strided CPU tensors, and the orders of axes that it gives its results.
#pragma once

#include <algorithm>
#include <utility>

#include "torch/abi.hpp"

namespace bnorm::python::torch {

// The axes of a tensor, from the innermost in memory to the outermost.
using Order = std::array<int, BNORM_MAX_NDIMS>;

Order row_major(int rank);
Order channels_last(int rank);

// A view of a tensor that something else keeps, or of none.
class Tensor {
public:
    Tensor() = default;
    explicit Tensor(TensorHandle held);
    Tensor(TensorHandle held, Type known_type, int known_rank);

    explicit operator bool() const { return handle; }

    dim elements() const;
    bool is_float() const { return type != Type::undef && type != Type::u8; }
    bool is_narrow() const { return type == Type::bf16 || type == Type::f16; }
    bool has_sizes(const dim *others, size_t count) const {
        return std::equal(sizes, sizes + rank, others, others + count);
    }
    bool is_dense(const Order &order) const;
    bool is_contiguous() const { return is_dense(row_major(rank)); }

    // As Tensor::suggest_memory_format(), which also judges tensors with gaps.
    bool suggests_channels_last() const;
    // The order that PyTorch's elementwise operators give their results.
    Order own_order() const;

    // Reading does not end the sharing of a lazy clone.
    void *data_to_read() const;
    void *data_to_write() const;

    TensorHandle handle = nullptr;
    Type type = Type::undef;  // That is also any type that the library lacks.
    int rank = 0;
    const dim *sizes = nullptr;
    const dim *strides = nullptr;
};

class OwnedTensor : public Tensor {
public:
    using Tensor::Tensor;
    OwnedTensor(OwnedTensor &&other) noexcept : Tensor(other) { other.handle = nullptr; }
    OwnedTensor &operator=(OwnedTensor &&other) noexcept {
        std::swap<Tensor>(*this, other);
        return *this;
    }
    ~OwnedTensor() {
        if (handle) abi.delete_tensor(handle);
    }

    TensorHandle release() { return std::exchange(handle, nullptr); }
};

OwnedTensor empty(Type type, int rank, const dim *sizes, const Order &order);

inline OwnedTensor empty_like(const Tensor &like, const Order &order) {
    return empty(like.type, like.rank, like.sizes, order);
}

inline OwnedTensor empty_vector(Type type, dim size) { return empty(type, 1, &size, row_major(1)); }

// Returns `tensor` if it is dense in that order, and else a copy, which `keeper` holds.
Tensor dense(const Tensor &tensor, const Order &order, OwnedTensor &keeper);

}  // namespace bnorm::python::torch
