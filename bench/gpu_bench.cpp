// bnorm beside a device copy.
#include <algorithm>
#include <bnorm_ocl.hpp>
#include <chrono>
#include <functional>
#include <stdexcept>

#include "bench.hpp"
#include "descriptors.hpp"
#include "tensors.hpp"

namespace bench {
namespace {

using namespace bnorm;
using Clock = std::chrono::steady_clock;

// OpenCL often reports a first-level cache, so assume one as large as any GPU's last level.
constexpr size_t bytes_past_the_cache = size_t{512} << 20;
constexpr size_t max_tensor_sets = 64;

void check(cl_int code) {
    if (code != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(code));
}

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

// Of one run.
struct Times {
    double seconds;
    double host_seconds;
};

class GpuBench final : public Bench {
public:
    explicit GpuBench(const Options &options) : budget_(options.seconds) {}

    std::string describe() const override {
        char name[256] = {};
        cl_device_type type = 0;
        check(clGetDeviceInfo(ocl_interop::get_device(gpu_), CL_DEVICE_NAME, sizeof name - 1, name,
                              nullptr));
        check(clGetDeviceInfo(ocl_interop::get_device(gpu_), CL_DEVICE_TYPE, sizeof type, &type,
                              nullptr));
        return std::string(name) +
               ((type & CL_DEVICE_TYPE_GPU) != 0
                    ? ""
                    : " (not a GPU, so its times say nothing of one)") +
               "; stream is a device copy of as many bytes";
    }

    // Runs go round several sets of tensors, so that none is still cached from its last turn.
    void set_up(const Problem &problem) override {
        clones_.clear();
        sets_ = {tensors_.emplace(problem, gpu_).buffers()};
        const size_t wanted = bytes_past_the_cache / (2 * tensors_->data_bytes()) + 1;
        while (sets_.size() < std::min(wanted, max_tensor_sets))
            sets_.push_back(clone(tensors_->buffers()));
    }

    void measure(const Problem &problem, Row &row) override {
        const auto [before, desc] = describe_problem(problem, gpu_);
        if (!desc) throw std::runtime_error(get_last_error());
        const primitive timed(desc);
        std::vector<std::unordered_map<int, memory>> args;
        for (const Buffers &set : sets_) {
            if (before) primitive(before).execute(stream_, wrap_buffers(before, set));
            args.push_back(wrap_buffers(desc, set));
        }
        const Times own = time([&](size_t set) { timed.execute(stream_, args[set]); });
        const Times copied = time([&](size_t set) {
            copy(sets_[set].at(BNORM_ARG_SRC), sets_[set].at(BNORM_ARG_DST),
                 tensors_->data_bytes());
        });
        row.implementation = desc.impl_info_str();
        row.bytes = tensors_->traffic(problem.pass);
        row.tensor_bytes = static_cast<double>(tensors_->data_bytes());
        row.scratch_bytes = static_cast<double>(desc.query_s64(query::memory_consumption_s64));
        row.seconds = own.seconds;
        row.host_seconds = own.host_seconds;
        row.stream_seconds = copied.seconds * row.bytes / tensors_->traffic(Pass::inference);
    }

private:
    void copy(void *from, void *to, size_t bytes) const {
        check(clEnqueueCopyBuffer(ocl_interop::get_command_queue(stream_),
                                  static_cast<cl_mem>(from), static_cast<cl_mem>(to), 0, 0, bytes,
                                  0, nullptr, nullptr));
    }

    // Arguments that share a buffer share its clone.
    Buffers clone(Buffers buffers) {
        std::map<void *, void *> cloned;
        for (auto &[id, buffer] : buffers) {
            void *&twin = cloned[buffer];
            if (twin == nullptr) {
                size_t bytes = 0;
                check(clGetMemObjectInfo(static_cast<cl_mem>(buffer), CL_MEM_SIZE, sizeof bytes,
                                         &bytes, nullptr));
                const memory::desc md({static_cast<memory::dim>(bytes)}, memory::data_type::u8,
                                      memory::format_tag::x);
                twin = clones_.emplace_back(md, gpu_).get_data_handle();
                copy(buffer, twin, bytes);
            }
            buffer = twin;
        }
        return buffers;
    }

    Times time_batch(const std::function<void(size_t)> &enqueue, size_t runs) {
        const Clock::time_point start = Clock::now();
        for (size_t i = 0; i < runs; ++i) enqueue(turn_++ % sets_.size());
        const double enqueued = seconds_since(start);
        stream_.wait();
        const auto count = static_cast<double>(runs);
        return {seconds_since(start) / count, enqueued / count};
    }

    // The host's clock times batches of runs, so launches and the gaps between them count. Events
    // would lengthen those gaps. A batch is long enough to hide the wait at its end.
    Times time(const std::function<void(size_t)> &enqueue) {
        constexpr double batch_seconds = 4e-3;
        constexpr size_t most_runs = 256;  // With more, a driver makes the host wait.
        time_batch(enqueue, sets_.size());
        const double estimate = time_batch(enqueue, 4).seconds;
        const size_t runs = std::min(static_cast<size_t>(batch_seconds / estimate) + 1, most_runs);
        std::vector<double> times;
        std::vector<double> host_times;
        for (const Clock::time_point start = Clock::now();
             times.empty() || seconds_since(start) < budget_;) {
            const Times batch = time_batch(enqueue, runs);
            times.push_back(batch.seconds);
            host_times.push_back(batch.host_seconds);
        }
        return {median(times), median(host_times)};
    }

    double budget_;
    engine gpu_{engine::kind::gpu, 0};
    stream stream_{gpu_};
    std::optional<Tensors> tensors_;
    std::vector<memory> clones_;
    std::vector<Buffers> sets_;
    size_t turn_ = 0;
};

}  // namespace

std::unique_ptr<Bench> make_gpu_bench(const Options &options) {
    return std::make_unique<GpuBench>(options);
}

}  // namespace bench
