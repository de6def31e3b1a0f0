#include "gpu/reorder.hpp"

#include <atomic>

#include "common/arguments.hpp"
#include "common/data_type.hpp"
#include "common/reorder.hpp"
#include "gpu/layouts.hpp"

namespace bnorm::impl::gpu {
namespace {

// A tensor in a device's buffer, whose first element is number `start` there.
struct Located {
    const MemoryDesc &md;
    cl_mem buffer;
    dim_t start;
};

Located on_device(const Memory &memory) {
    return {memory.md, buffer_of(&memory), memory.md.offset};
}

void launch_copy(Submission &submission, Kernel &kernel, const Located &from, const Located &to) {
    const AxisOrder order = to.md.order();
    Copy copy{{},          1,
              from.start,  to.start,
              to.md.ndims, from.md.type,
              to.md.type,  static_cast<int>(size_of(to.md.type))};
    for (int i = 0; i < copy.rank; ++i) {
        const int axis = order[copy.rank - 1 - i];
        copy.axes[i] = {to.md.dims[axis], to.md.padded_dims[axis], axis_of(&from.md, axis),
                        axis_of(&to.md, axis)};
        copy.elements *= to.md.padded_dims[axis];
    }
    constexpr dim_t max_work_items = dim_t{1} << 24;
    const dim_t group = smaller(kernel.max_group, 64);
    submission.launch(kernel, round_up(smaller(copy.elements, max_work_items), group), group, copy,
                      from.buffer, to.buffer);
}

bool is_on_host(const Memory &memory) { return memory.engine->kind() == bnorm_cpu; }

// Transfers block, so the host's buffer is the caller's again when the execution returns.
void upload(Submission &submission, const Memory &host, cl_mem buffer, dim_t byte_offset) {
    const char *first = static_cast<const char *>(host.storage->handle()) + host.bytes.begin;
    submission.enqueue(cl().EnqueueWriteBuffer, "clEnqueueWriteBuffer", buffer, CL_TRUE,
                       byte_offset, length(host.bytes), first);
}

void download(Submission &submission, cl_mem buffer, dim_t byte_offset, const Memory &host) {
    char *first = static_cast<char *>(host.storage->handle()) + host.bytes.begin;
    submission.enqueue(cl().EnqueueReadBuffer, "clEnqueueReadBuffer", buffer, CL_TRUE, byte_offset,
                       length(host.bytes), first);
}

// The two tensors have the same bytes.
class Transfer final : public Implementation {
public:
    void execute(Stream &stream, const Arguments &args) const override {
        const Memory *from = args[BNORM_ARG_FROM];
        const Memory *to = args[BNORM_ARG_TO];
        Submission submission(stream, nullptr);
        if (from == nullptr) {
            // There are no elements.
        } else if (is_on_host(*from)) {
            upload(submission, *from, buffer_of(to), to->bytes.begin);
        } else if (is_on_host(*to)) {
            download(submission, buffer_of(from), from->bytes.begin, *to);
        } else if (buffer_of(from) != buffer_of(to) || from->bytes.begin != to->bytes.begin) {
            submission.enqueue(cl().EnqueueCopyBuffer, "clEnqueueCopyBuffer", buffer_of(from),
                               buffer_of(to), from->bytes.begin, to->bytes.begin,
                               length(to->bytes));
        }
        submission.submit();
    }
};

bool converts_f64(const Reorder &problem) {
    return (problem.src().type == bnorm_f64) != (problem.dst().type == bnorm_f64);
}

// The kernel does the work. A tensor on the host passes through the scratchpad.
class Rearrange final : public Implementation {
public:
    explicit Rearrange(const Reorder &problem) : problem_(problem) {}

    // With room to align the elements, wherever a user's scratchpad starts.
    dim_t scratch_bytes() const override {
        const auto staged = [](const MemoryDesc &md) {
            return (md.extent() + 1) * size_of(md.type);
        };
        if (problem_.src_engine().kind() == bnorm_cpu) return staged(problem_.src());
        return problem_.dst_engine().kind() == bnorm_cpu ? staged(problem_.dst()) : 0;
    }

    void prepare() const override {
        kernel_ = &reorder_kernel(as_gpu(problem_.engine()), converts_f64(problem_));
    }

    void execute(Stream &stream, const Arguments &args) const override {
        const Memory &from = *args[BNORM_ARG_FROM];
        const Memory &to = *args[BNORM_ARG_TO];
        const Memory *scratchpad = args[BNORM_ARG_SCRATCHPAD];
        Submission submission(stream, scratchpad);
        if (scratchpad == nullptr) {
            launch_copy(submission, *kernel_, on_device(from), on_device(to));
            return submission.submit();
        }
        const Memory &host = is_on_host(from) ? from : to;
        const dim_t size = size_of(host.md.type);
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a descriptor's type has a size.
        const dim_t start = (scratchpad->bytes.begin + size - 1) / size;
        const Located staged{host.md, buffer_of(scratchpad), start};
        // A destination's gaps make the round trip, to come back as they were.
        if (&host == &from || host.md.extent() != host.md.elements()) {
            upload(submission, host, staged.buffer, start * size);
        }
        launch_copy(submission, *kernel_, &host == &from ? staged : on_device(from),
                    &host == &to ? staged : on_device(to));
        if (&host == &to) download(submission, staged.buffer, start * size, to);
        submission.submit();
    }

private:
    const Reorder &problem_;
    mutable std::atomic<Kernel *> kernel_{nullptr};
};

const char *const other_context = "the engines have different contexts";

bool spans_contexts(const Reorder &problem) {
    return problem.src_engine().kind() == bnorm_gpu &&
           !problem.engine().can_access(problem.src_engine());
}

Verdict transfer(const Reorder &problem) {
    if (spans_contexts(problem)) return decline(other_context);
    if (problem.is_empty() || same_bytes(problem.src(), problem.dst())) return accept<Transfer>();
    return decline("the layouts or types differ, or have gaps");
}

Verdict rearrange(const Reorder &problem) {
    if (spans_contexts(problem)) return decline(other_context);
    if (problem.is_empty()) return decline("the tensor has no elements");
    if (converts_f64(problem) && !as_gpu(problem.engine()).has_f64()) return decline(no_f64);
    return accept<Rearrange>(problem);
}

}  // namespace

ImplList<Reorder> reorders() { return {{"ocl:transfer", transfer}, {"ocl:strided", rearrange}}; }

Kernel &reorder_kernel(GpuEngine &engine, bool wide) {
    return engine.programs().kernel(Source::reorder, wide, "", "reorder");
}

void zero_padding(Submission &submission, Kernel &kernel, const Memory *tensor) {
    if (tensor && tensor->md.is_padded())
        launch_copy(submission, kernel, {tensor->md, nullptr, 0}, on_device(*tensor));
}

void zero_elements(Submission &submission, Kernel &kernel, const Memory *tensor) {
    if (tensor == nullptr) return;
    MemoryDesc all_padding = tensor->md;
    all_padding.dims[0] = 0;
    launch_copy(submission, kernel, {all_padding, nullptr, 0},
                {all_padding, buffer_of(tensor), all_padding.offset});
}

}  // namespace bnorm::impl::gpu
