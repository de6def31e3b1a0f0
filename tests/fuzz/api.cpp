// The libFuzzer target for the C API.
#include <algorithm>

#include "input.hpp"

namespace fuzz {

Buffer::Buffer(Input &input, const_bnorm_memory_desc_t md, bnorm_engine_t engine, Buffer *host) {
    constexpr size_t limit = 1 << 18;
    int rank = 0;
    const bnorm_dims_t *dims = nullptr;
    bnorm_dim_t offset = 0;
    bnorm_data_type_t type = bnorm_data_type_undef;
    bnorm_memory_desc_query(md, bnorm_query_ndims_s32, &rank);
    bnorm_memory_desc_query(md, bnorm_query_dims, &dims);
    bnorm_memory_desc_query(md, bnorm_query_submemory_offset_s64, &offset);
    bnorm_memory_desc_query(md, bnorm_query_data_type, &type);
    double elements = 1;
    for (int i = 0; i < rank; ++i) elements *= static_cast<double>((*dims)[i]);
    const size_t size = bnorm_memory_desc_get_size(md);
    const size_t start = size == 0 ? 0 : offset * bnorm_data_type_size(type);
    is_too_large_ = size > limit || start > limit || elements > limit;

    const size_t misalignment = input.rarely() ? 1 : 0;
    if (!is_too_large_) bytes_.resize(start + size + misalignment);
    const int seed = input.up_to(255);
    for (size_t i = 0; i < bytes_.size(); ++i) bytes_[i] = static_cast<uint8_t>(seed * (i % 7 + 1));
    before_ = bytes_;
    uint8_t *address = is_too_large_ ? nullptr : bytes_.data() + misalignment;
    if (address && host && host->bytes_.size() >= bytes_.size()) {
        address = host->bytes_.data() +
                  input.up_to(static_cast<int>(host->bytes_.size() - bytes_.size()) / 4) * 4;
    }
    memory_ = make(bnorm_memory_destroy, bnorm_memory_create, md, input.usually(engine),
                   input.usually(address));
    if (input.rarely())
        succeeded(
            bnorm_memory_set_data_handle_v2(memory(), input.usually(address), input.usually(0)));
}

}  // namespace fuzz

// The cap on memory: a larger request fails, as it would under a limit.
extern "C" const char *__asan_default_options() {  // NOLINT(bugprone-reserved-identifier)
    return "allocator_may_return_null=1:max_allocation_size_mb=64:quarantine_size_mb=32";
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    using namespace fuzz;
    Input input(data, size);
    const auto engine = make(bnorm_engine_destroy, bnorm_engine_create, input.usually(bnorm_cpu),
                             input.usually(size_t{0}));
    // Any number of parts, one after the other, so that each run repeats.
    int threads = input.usually({1, 3, 64});
    const bnorm_threadpool_t pool{
        &threads, [](void *count) { return *static_cast<int *>(count); },
        [](void * /*context*/, int count, void (*task)(void *, int), void *work) {
            for (int i = 0; i < count; ++i) task(work, i);
        }};
    const auto stream = make(bnorm_stream_destroy, bnorm_stream_create_with_threadpool,
                             engine.get(), input.usually(&pool));
    make(bnorm_stream_destroy, bnorm_stream_create, engine.get(), input.usually(1U));
    (input.up_to(2) == 2 ? drive_graph : drive_primitive)(input, engine.get(), stream.get());
    return 0;
}
