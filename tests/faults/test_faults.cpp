// Fails each allocation and each OpenCL call in turn, through the C API.
#include <bnorm_graph.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "faults.hpp"
#include "support/catch.hpp"
#include "support/tensor.hpp"

using namespace test;

namespace {

template <class Object>
using Owned = std::shared_ptr<Object>;
using Memory = Owned<bnorm_memory>;

// Normalizes rows of 1, 2, 3, 4 in several ways. Each call is repeated on the same objects, with
// its first request failing, then its second, until it gets through. Catch2 allocates, so it is
// left out.
class Story {
public:
    explicit Story(Resource &resource) : resource_(resource) {}

    int failures() const { return failures_; }

    void tell() {
        host_ = make(bnorm_engine_destroy, bnorm_engine_create, bnorm_cpu, 0);
        device_ =
            make(bnorm_engine_destroy, bnorm_engine_create, on_gpu() ? bnorm_gpu : bnorm_cpu, 0);
        stream_ = make(bnorm_stream_destroy, bnorm_stream_create, device_.get(), 1U);
        data_ = describe({rows, 4}, bnorm_ab);
        x_ = upload();
        expect_normalized(by_batch_norm());
        expect_normalized(by_layer_norm());
        expect_normalized(by_graph());
        run_a_merge();
        refuse();
    }

private:
    // Enough for a batch normalization over them to need scratch memory.
    static constexpr bnorm_dim_t rows = 20000;
    using Desc = Owned<bnorm_memory_desc>;
    using Operation = Owned<bnorm_primitive_desc>;

    // Returns the status of the call that met no fault.
    template <class Function, class... Args>
    bnorm_status_t outlast(Function function, Args... args) {
        for (int64_t request = 1;; ++request) {
            resource_.failing_request = resource_.requests + request;
            const bnorm_status_t status = function(args...);
            if (std::exchange(resource_.failing_request, 0) > resource_.requests) return status;
            if (status != bnorm_out_of_memory)
                throw std::logic_error(std::string("a fault gave ") + bnorm_status2str(status));
            ++failures_;
        }
    }

    template <class... Args>
    void insist(Args... args) {
        if (outlast(args...) != bnorm_success) throw std::logic_error(bnorm_get_last_error());
    }

    template <class Object, class Create, class... Args>
    Owned<Object> make(bnorm_status_t (*destroy)(Object *), Create create, Args... args) {
        Object *handle = nullptr;
        insist(create, &handle, args...);
        return {handle, destroy};
    }

    template <class... Args>
    Operation operation(Args... args) {
        return make(bnorm_primitive_desc_destroy, args...);
    }

    Desc describe(const Dims &dims, bnorm_format_tag_t tag) {
        return make(bnorm_memory_desc_destroy, bnorm_memory_desc_create_with_tag,
                    static_cast<int>(dims.size()), dims.data(), bnorm_f32, tag);
    }

    Memory allocate(const_bnorm_memory_desc_t md, const Owned<bnorm_engine> &engine) {
        return make(bnorm_memory_destroy, bnorm_memory_create, md, engine.get(),
                    BNORM_MEMORY_ALLOCATE);
    }

    // Allocates the arguments that are given as null.
    void run(const Operation &desc, std::vector<bnorm_exec_arg_t> args) {
        std::vector<Memory> others;
        for (bnorm_exec_arg_t &arg : args) {
            if (arg.memory) continue;
            const auto *md =
                bnorm_primitive_desc_query_md(desc.get(), bnorm_query_exec_arg_md, arg.arg);
            arg.memory = others.emplace_back(allocate(md, device_)).get();
        }
        const auto primitive = make(bnorm_primitive_destroy, bnorm_primitive_create,
                                    operation(bnorm_primitive_desc_clone, desc.get()).get());
        insist(bnorm_primitive_execute, primitive.get(), stream_.get(),
               static_cast<int>(args.size()), args.data());
        insist(bnorm_stream_wait, stream_.get());
    }

    Memory upload() {
        std::vector<float> values(rows * 4);
        for (int column = 0; column < 4; ++column)
            std::fill_n(&values[column * rows], rows, column + 1);
        const Desc columns = describe({rows, 4}, bnorm_ba);
        const auto &source = on_gpu() ? host_ : device_;
        const Memory from = make(bnorm_memory_destroy, bnorm_memory_create, columns.get(),
                                 source.get(), values.data());
        Memory to = allocate(data_.get(), device_);
        run(operation(bnorm_reorder_primitive_desc_create, columns.get(), source.get(), data_.get(),
                      device_.get(), nullptr),
            {{BNORM_ARG_FROM, from.get()}, {BNORM_ARG_TO, to.get()}});
        return to;
    }

    void expect_normalized(const Memory &y) {
        void *mapped = nullptr;
        insist(bnorm_memory_map_data, y.get(), &mapped);
        const float last = static_cast<float *>(mapped)[rows * 4 - 1];
        insist(bnorm_memory_unmap_data, y.get(), mapped);
        if (!(std::fabs(last - 1.3416354) < 1e-5)) throw std::logic_error("a wrong result");
    }

    Memory by_batch_norm() {
        const auto ops = make(bnorm_post_ops_destroy, bnorm_post_ops_create);
        insist(bnorm_post_ops_append_eltwise, ops.get(), bnorm_eltwise_clip_v2, 0.0F, 6.0F);
        const auto attr = make(bnorm_primitive_attr_destroy, bnorm_primitive_attr_create);
        insist(bnorm_primitive_attr_set_post_ops, attr.get(), ops.get());
        insist(bnorm_primitive_attr_set_reduced_axes, attr.get(), 2, std::array{0, 1}.data());
        const Operation forward =
            operation(bnorm_batch_normalization_forward_primitive_desc_create, device_.get(),
                      bnorm_forward_training, data_.get(), data_.get(), 1e-5F, 0U, attr.get());
        Memory y = allocate(data_.get(), device_);
        run(forward, {{BNORM_ARG_SRC, x_.get()},
                      {BNORM_ARG_DST, y.get()},
                      {BNORM_ARG_MEAN, nullptr},
                      {BNORM_ARG_VARIANCE, nullptr},
                      {BNORM_ARG_WORKSPACE, nullptr}});
        run(operation(bnorm_batch_normalization_backward_primitive_desc_create, device_.get(),
                      bnorm_backward, data_.get(), data_.get(), data_.get(), 1e-5F, 0U,
                      forward.get(), attr.get()),
            {{BNORM_ARG_SRC, x_.get()},
             {BNORM_ARG_DIFF_DST, y.get()},
             {BNORM_ARG_DIFF_SRC, nullptr},
             {BNORM_ARG_MEAN, nullptr},
             {BNORM_ARG_VARIANCE, nullptr},
             {BNORM_ARG_WORKSPACE, nullptr}});
        return y;
    }

    Memory by_layer_norm() {
        Memory y = allocate(data_.get(), device_);
        run(operation(bnorm_layer_normalization_forward_primitive_desc_create, device_.get(),
                      bnorm_forward_inference, data_.get(), data_.get(), nullptr, 1e-5F, 0U,
                      nullptr),
            {{BNORM_ARG_SRC, x_.get()}, {BNORM_ARG_DST, y.get()}});
        run(operation(bnorm_layer_normalization_backward_primitive_desc_create, device_.get(),
                      bnorm_backward, data_.get(), data_.get(), data_.get(), nullptr, 1e-5F,
                      unsigned{bnorm_use_shift}, nullptr, nullptr),
            {{BNORM_ARG_SRC, x_.get()},
             {BNORM_ARG_DIFF_DST, y.get()},
             {BNORM_ARG_DIFF_SRC, nullptr},
             {BNORM_ARG_MEAN, nullptr},
             {BNORM_ARG_VARIANCE, nullptr},
             {BNORM_ARG_DIFF_SHIFT, nullptr}});
        return y;
    }

    Memory by_graph() {
        const auto graph = make(bnorm_graph_destroy, bnorm_graph_create);
        const auto tensor = [&](const bnorm_graph_tensor_t &described, const float *data) {
            bnorm_graph_value_t value = 0;
            insist(bnorm_graph_add_tensor, graph.get(), &described, data, &value);
            return value;
        };
        const auto add = [&](bnorm_graph_op_kind_t kind, std::vector<bnorm_graph_value_t> inputs) {
            bnorm_graph_attributes_t last_axis{};
            last_axis.list_length = last_axis.list[0] = last_axis.keep_dims = 1;
            bnorm_graph_value_t value = 0;
            insist(bnorm_graph_add_op, graph.get(), kind, static_cast<int>(inputs.size()),
                   inputs.data(), &last_axis, &value);
            return value;
        };
        const float epsilon = 1e-5F;
        const float ones[] = {1, 1, 1, 1};
        const auto x = tensor({2, {rows, 4}, bnorm_f32}, nullptr);
        const auto deviation = add(bnorm_graph_subtract, {x, add(bnorm_graph_reduce_mean, {x})});
        const auto variance = add(bnorm_graph_reduce_mean, {add(bnorm_graph_square, {deviation})});
        const auto root =
            add(bnorm_graph_sqrt,
                {add(bnorm_graph_add, {variance, tensor({0, {}, bnorm_f32}, &epsilon)})});
        const auto result = add(bnorm_graph_multiply, {add(bnorm_graph_divide, {deviation, root}),
                                                       tensor({1, {4}, bnorm_f32}, ones)});

        const auto fused = make(bnorm_graph_destroy, bnorm_graph_fuse, graph.get());
        size_t length = 0;
        insist(bnorm_graph_print, fused.get(), bnorm_graph_graphviz, nullptr, 0, &length);
        const auto partition = make(bnorm_graph_partition_destroy, bnorm_graph_partition_compile,
                                    fused.get(), 0, device_.get());
        Memory y = allocate(data_.get(), device_);
        const bnorm_graph_arg_t args[] = {{x, x_.get()}, {result, y.get()}};
        insist(bnorm_graph_partition_execute, partition.get(), stream_.get(), 2, args);
        insist(bnorm_stream_wait, stream_.get());
        return y;
    }

    void run_a_merge() {
        run(operation(bnorm_moments_merge_primitive_desc_create, device_.get(), 2, 3, nullptr),
            {{BNORM_ARG_SHARD_MOMENTS, nullptr}, {BNORM_ARG_MOMENTS, nullptr}});
    }

    // A message needs memory too.
    void refuse() {
        if (outlast(bnorm_batch_normalization_forward_check_support, device_.get(), bnorm_backward,
                    data_.get(), data_.get(), 0.0F, 0U, nullptr) != bnorm_invalid_arguments)
            throw std::logic_error("a wrong request was not refused");
    }

    Resource &resource_;
    int failures_ = 0;
    Owned<bnorm_engine> host_;
    Owned<bnorm_engine> device_;
    Owned<bnorm_stream> stream_;
    Desc data_;
    Memory x_;
};

int failures_with(Resource &resource) {
    Story story(resource);
    story.tell();
    return story.failures();
}

void start_threads() {
    const bnorm::engine cpu(bnorm::engine::kind::cpu, 0);
    const bnorm::memory tensor({{1024, 1024}, Type::f32, Tag::nc}, cpu);
    const bnorm::memory copy({{1024, 1024}, Type::f32, Tag::cn}, cpu);
    bnorm::reorder(tensor, copy).execute(bnorm::stream(cpu), tensor, copy);
}

// The runtimes start first. OpenMP's cannot survive a fault, ours would go on with fewer threads,
// and OpenCL's would list no device. The first story also makes the library's few statics, which
// stay.
void check_faults_of(Resource &resource) {
    bnorm_engine_get_count(on_gpu() ? bnorm_gpu : bnorm_cpu);
    start_threads();
    failures_with(resource);
    const std::pair before(heap.held, opencl.held);
    const int failures = failures_with(resource);
    const std::pair after(heap.held, opencl.held);
    CHECK(failures > 100);
    CHECK(after.first == before.first);
    CHECK(after.second == before.second);
}

}  // namespace

TEST_CASE("A failed allocation gives a status, leaks nothing, and leaves objects working") {
    check_faults_of(heap);
}

TEST_CASE("So does a failed OpenCL call", "[gpu]") { check_faults_of(opencl); }
