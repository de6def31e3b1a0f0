// bnorm beside a device copy, timed by the device's own clock.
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

double end_seconds(cl_event event) {
    cl_ulong nanoseconds = 0;
    check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof nanoseconds, &nanoseconds,
                                  nullptr));
    return static_cast<double>(nanoseconds) * 1e-9;
}

class GpuBench final : public Bench {
public:
    explicit GpuBench(const Options &options) : budget_(options.seconds) {
        cl_int code = CL_SUCCESS;
        cl_command_queue queue =
            clCreateCommandQueue(ocl_interop::get_context(gpu_), ocl_interop::get_device(gpu_),
                                 CL_QUEUE_PROFILING_ENABLE, &code);
        check(code);
        stream_ = ocl_interop::make_stream(gpu_, queue);
        clReleaseCommandQueue(queue);
    }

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
        sets_.clear();
        sets_.emplace_back(problem, gpu_);
        const size_t wanted = bytes_past_the_cache / (2 * sets_.front().data_bytes()) + 1;
        while (sets_.size() < std::min(wanted, max_tensor_sets)) sets_.emplace_back(problem, gpu_);
    }

    void measure(const Problem &problem, Row &row) override {
        const auto [before, desc] = describe_problem(problem, gpu_);
        if (!desc) throw std::runtime_error(get_last_error());
        const primitive timed(desc);
        std::vector<std::unordered_map<int, memory>> args;
        for (const Tensors &set : sets_) {
            if (before) primitive(before).execute(stream_, wrap_buffers(before, set.buffers()));
            args.push_back(wrap_buffers(desc, set.buffers()));
        }
        row.implementation = desc.impl_info_str();
        row.bytes = sets_.front().traffic(problem.pass);
        std::vector<double> host_times;
        row.seconds = median_seconds([&](size_t set) {
            const auto start = std::chrono::steady_clock::now();
            cl_event done = ocl_interop::execute(timed, stream_, args[set]);
            const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
            host_times.push_back(time.count());
            return done;
        });
        row.host_seconds = median(host_times);
        const double copy_seconds = median_seconds([&](size_t set) { return copy(sets_[set]); });
        row.stream_seconds = copy_seconds * row.bytes / sets_.front().traffic(Pass::inference);
    }

private:
    cl_event copy(const Tensors &set) const {
        const auto buffer = [&](int id) { return static_cast<cl_mem>(set.buffers().at(id)); };
        cl_event done = nullptr;
        check(clEnqueueCopyBuffer(ocl_interop::get_command_queue(stream_), buffer(BNORM_ARG_SRC),
                                  buffer(BNORM_ARG_DST), 0, 0, set.data_bytes(), 0, nullptr,
                                  &done));
        return done;
    }

    // A run lasts from the end of the one before to its own, so gaps between launches count.
    double median_seconds(const std::function<cl_event(size_t)> &enqueue) {
        constexpr size_t runs_at_once = 16;
        std::vector<double> times;
        size_t run = 0;
        for (double spent = 0; spent < budget_ && times.size() < 4096;) {
            std::vector<cl_event> ends;
            while (ends.size() < runs_at_once) ends.push_back(enqueue(run++ % sets_.size()));
            stream_.wait();
            for (size_t i = 1; i < ends.size(); ++i) {
                spent += times.emplace_back(end_seconds(ends[i]) - end_seconds(ends[i - 1]));
            }
            for (cl_event event : ends) clReleaseEvent(event);
        }
        return median(times);
    }

    double budget_;
    engine gpu_{engine::kind::gpu, 0};
    stream stream_;
    std::vector<Tensors> sets_;
};

}  // namespace

std::unique_ptr<Bench> make_gpu_bench(const Options &options) {
    return std::make_unique<GpuBench>(options);
}

}  // namespace bench
