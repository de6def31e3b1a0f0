#include "torch/abi.hpp"

#include "bindings.hpp"

namespace bnorm::python::torch {
namespace {

int count_threads(void * /*context*/) {
    uint32_t count = 1;
    abi.get_num_threads(&count);
    return static_cast<int>(count);
}

void run_tasks(void * /*context*/, int count, void (*task)(void *data, int i), void *data) {
    struct Tasks {
        void (*task)(void *data, int i);
        void *data;
    } tasks{task, data};
    const auto run_range = [](int64_t begin, int64_t end, void *own) {
        const Tasks &all = *static_cast<Tasks *>(own);
        for (int64_t i = begin; i < end; ++i) all.task(all.data, static_cast<int>(i));
    };
    abi.parallel_for(0, count, 1, run_range, &tasks);
}

stream make_stream() {
    if (!abi.parallel_for) return usual_stream();
    return stream::with_threadpool(cpu(), {nullptr, count_threads, run_tasks});
}

}  // namespace

Abi abi;

void load_abi(const std::function<uintptr_t(const char *)> &address_of) {
    const auto load = [&](auto &function, const char *name) {
        function = reinterpret_cast<std::decay_t<decltype(function)>>(address_of(name));
    };
    const auto constant = [&](const char *name) {
        return reinterpret_cast<int32_t (*)()>(address_of(name))();
    };
    load(abi.get_dtype, "aoti_torch_get_dtype");
    load(abi.get_dim, "aoti_torch_get_dim");
    load(abi.get_sizes, "aoti_torch_get_sizes");
    load(abi.get_strides, "aoti_torch_get_strides");
    load(abi.get_data_ptr, "aoti_torch_get_data_ptr");
    load(abi.empty_strided, "aoti_torch_empty_strided");
    load(abi.copy, "aoti_torch_copy_");
    load(abi.new_uninitialized_tensor, "aoti_torch_new_uninitialized_tensor");
    load(abi.delete_tensor, "aoti_torch_delete_tensor_object");
    load(abi.get_const_data_ptr, "torch_get_const_data_ptr");
    load(abi.is_defined, "aoti_torch_is_defined");
    load(abi.list_size, "torch_list_size");
    load(abi.list_get_item, "torch_list_get_item");
    load(abi.delete_list, "torch_delete_list");
    load(abi.get_num_threads, "torch_get_num_threads");
    load(abi.parallel_for, "torch_parallel_for");
    load(abi.library_init_impl, "aoti_torch_library_init_impl");
    load(abi.library_impl, "torch_library_impl");
    load(abi.delete_library, "aoti_torch_delete_library_object");
    load(abi.delete_value, "torch_delete_stable_ivalue");
    abi.cpu_device = constant("aoti_torch_device_type_cpu");
    abi.dtypes = {{{constant("aoti_torch_dtype_float32"), Type::f32},
                   {constant("aoti_torch_dtype_bfloat16"), Type::bf16},
                   {constant("aoti_torch_dtype_float16"), Type::f16},
                   {constant("aoti_torch_dtype_float64"), Type::f64},
                   {constant("aoti_torch_dtype_uint8"), Type::u8},
                   {constant("aoti_torch_dtype_bool"), Type::u8}}};
}

void decline() { throw error(bnorm_unimplemented, "bnorm does not take these tensors"); }

const stream &torch_stream() {
    static const stream shared = make_stream();
    return shared;
}

}  // namespace bnorm::python::torch
