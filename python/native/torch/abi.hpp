// The functions of PyTorch's stable C ABI that we use. They are looked up at run time, so the
// package builds without PyTorch, and one build serves all of its versions.
#pragma once

#include <functional>

#include "call.hpp"

namespace bnorm::python::torch {

using Status = int32_t;  // 0 is success.
using Value = uint64_t;  // An argument or a result of an operator.
using TensorHandle = struct OpaqueTensor *;
using ListHandle = struct OpaqueList *;
using LibraryHandle = struct OpaqueLibrary *;

// Takes over the arguments on the stack, and leaves the results there.
using BoxedKernel = void (*)(Value *stack, uint64_t arguments, uint64_t results);

// The version whose conventions our kernels follow, which is 2.10.
constexpr uint64_t abi_version = uint64_t{2} << 56 | uint64_t{10} << 48;

struct Abi {
    Status (*get_dtype)(TensorHandle, int32_t *);
    Status (*get_dim)(TensorHandle, int64_t *);
    Status (*get_sizes)(TensorHandle, int64_t **);
    Status (*get_strides)(TensorHandle, int64_t **);
    Status (*get_data_ptr)(TensorHandle, void **);
    Status (*empty_strided)(int64_t rank, const int64_t *sizes, const int64_t *strides,
                            int32_t dtype, int32_t device_type, int32_t device, TensorHandle *);
    Status (*copy)(TensorHandle to, TensorHandle from, int32_t non_blocking);
    Status (*new_uninitialized_tensor)(TensorHandle *);
    Status (*delete_tensor)(TensorHandle);
    int32_t cpu_device;
    std::array<std::pair<int32_t, Type>, 6> dtypes;

    // These are null before 2.10.
    Status (*get_const_data_ptr)(TensorHandle, void **);
    Status (*is_defined)(TensorHandle, bool *);
    Status (*list_size)(ListHandle, size_t *);
    Status (*list_get_item)(ListHandle, size_t, Value *);
    Status (*delete_list)(ListHandle);
    Status (*get_num_threads)(uint32_t *);
    Status (*parallel_for)(int64_t begin, int64_t end, int64_t grain,
                           void (*work)(int64_t begin, int64_t end, void *), void *);
    Status (*library_init_impl)(const char *space, const char *key, const char *file, uint32_t line,
                                LibraryHandle *);
    Status (*library_impl)(LibraryHandle, const char *name, BoxedKernel, uint64_t version);
    Status (*delete_library)(LibraryHandle);

    // This is null before 2.13, whose boxes of optional values are plain `new`.
    Status (*delete_value)(Value *);
};

extern Abi abi;

// `address_of` gives 0 for a function that this PyTorch lacks.
void load_abi(const std::function<uintptr_t(const char *)> &address_of);

// Runs on PyTorch's threads from 2.10, and on the library's own before.
const stream &torch_stream();

// Throws bnorm::error, which leaves the call to PyTorch.
[[noreturn, gnu::cold]] void decline();

inline void require(bool condition) {
    if (!condition) decline();
}

inline void check(Status status) { require(status == 0); }

}  // namespace bnorm::python::torch
