#include "torch/tensor.hpp"

#include <numeric>

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace bnorm::python::torch {
namespace {

// The page faults of a large new tensor take several times as long as normalizing it. This is only
// advice, so a refusal does not matter.
void prefer_huge_pages([[maybe_unused]] const Tensor &tensor) {
#ifdef MADV_HUGEPAGE
    constexpr size_t from_bytes = 4 << 20;  // As NumPy does for its own arrays.
    if (tensor.elements() * sizeof(double) < from_bytes) return;
    const size_t bytes = tensor.elements() * memory::data_type_size(tensor.type);
    if (bytes < from_bytes) return;
    auto *data = static_cast<char *>(tensor.data_to_write());
    const size_t before = reinterpret_cast<uintptr_t>(data) % sysconf(_SC_PAGESIZE);
    madvise(data - before, before + bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace

Order row_major(int rank) {
    require(rank <= BNORM_MAX_NDIMS);
    Order order{};
    for (int i = 0; i < rank; ++i) order[i] = rank - 1 - i;
    return order;
}

Order channels_last(int rank) {
    Order order = row_major(rank);
    std::rotate(order.begin(), order.begin() + rank - 2, order.begin() + rank - 1);
    return order;
}

// The getters fail only for tensors that are not plain memory, which never come here.
Tensor::Tensor(TensorHandle held, Type known_type, int known_rank)
    : handle(held), type(known_type), rank(known_rank) {
    abi.get_sizes(handle, const_cast<dim **>(&sizes));
    abi.get_strides(handle, const_cast<dim **>(&strides));
}

Tensor::Tensor(TensorHandle held) : Tensor(held, Type::undef, 0) {
    int32_t dtype = -1;
    int64_t axes = 0;
    abi.get_dtype(handle, &dtype);
    abi.get_dim(handle, &axes);
    rank = static_cast<int>(axes);
    for (const auto &[theirs, ours] : abi.dtypes) {
        if (theirs == dtype) type = ours;
    }
}

dim Tensor::elements() const {
    return std::accumulate(sizes, sizes + rank, dim{1}, std::multiplies());
}

bool Tensor::is_dense(const Order &order) const {
    dim stride = 1;
    for (int i = 0; i < rank; ++i) {
        const int axis = order[i];
        if (sizes[axis] != 1 && strides[axis] != stride) return false;
        stride *= sizes[axis];
    }
    return true;
}

bool Tensor::suggests_channels_last() const {
    if ((rank != 4 && rank != 5) || strides[1] == 0) return false;
    const Order order = channels_last(rank);
    dim span = 0;
    for (int i = 0; i < rank; ++i) {
        const int axis = order[i];
        // An image of one element could be either.
        if (strides[axis] < span || (axis == 0 && span == strides[1])) return false;
        span = strides[axis] * sizes[axis];
    }
    return true;
}

Order Tensor::own_order() const {
    Order order = row_major(rank);
    const auto broadcasts = [](dim stride) { return stride == 0; };
    if (is_contiguous() || std::any_of(strides, strides + rank, broadcasts)) return order;
    std::stable_sort(order.begin(), order.begin() + rank, [&](int a, int b) {
        return std::pair(strides[a], sizes[a]) < std::pair(strides[b], sizes[b]);
    });
    return order;
}

void *Tensor::data_to_read() const {
    if (!abi.get_const_data_ptr) return data_to_write();
    void *data = nullptr;
    check(abi.get_const_data_ptr(handle, &data));
    return data;
}

void *Tensor::data_to_write() const {
    void *data = nullptr;
    check(abi.get_data_ptr(handle, &data));
    return data;
}

OwnedTensor empty(Type type, int rank, const dim *sizes, const Order &order) {
    std::array<dim, BNORM_MAX_NDIMS> strides{};
    dim stride = 1;
    for (int i = 0; i < rank; ++i) {
        strides[order[i]] = stride;
        stride *= sizes[order[i]];
    }
    const auto *dtype = std::find_if(abi.dtypes.begin(), abi.dtypes.end(),
                                     [&](const auto &known) { return known.second == type; });
    require(dtype != abi.dtypes.end());
    TensorHandle handle = nullptr;
    check(
        abi.empty_strided(rank, sizes, strides.data(), dtype->first, abi.cpu_device, -1, &handle));
    OwnedTensor made(handle, type, rank);
    prefer_huge_pages(made);
    return made;
}

Tensor dense(const Tensor &tensor, const Order &order, OwnedTensor &keeper) {
    if (!tensor || tensor.is_dense(order)) return tensor;
    keeper = empty_like(tensor, order);
    check(abi.copy(keeper.handle, tensor.handle, 0));
    return keeper;
}

}  // namespace bnorm::python::torch
