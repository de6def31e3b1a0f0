#include "gpu/copy/reorder.hpp"

#include "common/base/data_type.hpp"
#include "common/ops/reorder.hpp"
#include "common/runtime/arguments.hpp"
#include "gpu/runtime/layouts.hpp"
#include "gpu/steps/chain.hpp"

namespace bnorm::impl::gpu {
namespace {

// A tensor in a device's buffer, whose first element is number `start` there.
struct Located {
    const MemoryDesc &md;
    cl_mem buffer;
    dim_t start;
};

Located on_device(const Argument &tensor) {
    return {*tensor.md, buffer_of(&tensor), first_element_of(&tensor)};
}

// Calls `launch(groups, group, arguments...)`.
template <class Launch>
void with_copy(const Kernel &kernel, const Located &from, const Located &to, const Launch &launch) {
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
    launch(divide_up(smaller(copy.elements, max_work_items), group), group, copy, from.buffer,
           to.buffer);
}

void launch_copy(Submission &submission, Kernel &kernel, const Located &from, const Located &to) {
    with_copy(kernel, from, to, [&](const auto &...own) { submission.launch(kernel, own...); });
}

bool is_on_host(const Argument &tensor) { return tensor.memory->engine->kind() == bnorm_cpu; }

// Transfers block, so the host's buffer is the caller's again when the execution returns.
void upload(Submission &submission, const Argument &host, cl_mem buffer, dim_t byte_offset) {
    submission.enqueue(cl().EnqueueWriteBuffer, "clEnqueueWriteBuffer", buffer, CL_TRUE,
                       byte_offset, host.end - host.begin, host_data(&host));
}

void download(Submission &submission, cl_mem buffer, dim_t byte_offset, const Argument &host) {
    submission.enqueue(cl().EnqueueReadBuffer, "clEnqueueReadBuffer", buffer, CL_TRUE, byte_offset,
                       host.end - host.begin, host_data(&host));
}

// The two tensors have the same bytes.
class Transfer final : public Compiled {
public:
    explicit Transfer(const Reorder &problem) : Compiled(problem.engine()) {}

    void execute(Stream &stream, const Arguments &args) const override {
        const Argument *from = args[BNORM_ARG_FROM];
        const Argument *to = args[BNORM_ARG_TO];
        const bool moves =
            from != nullptr && (is_on_host(*from) != is_on_host(*to) ||
                                buffer_of(from) != buffer_of(to) || from->start() != to->start());
        Submission submission(stream, nullptr, moves ? 1 : 0);
        if (moves && is_on_host(*from)) {
            upload(submission, *from, buffer_of(to), to->start());
        } else if (moves && is_on_host(*to)) {
            download(submission, buffer_of(from), from->start(), *to);
        } else if (moves) {
            submission.enqueue(cl().EnqueueCopyBuffer, "clEnqueueCopyBuffer", buffer_of(from),
                               buffer_of(to), from->start(), to->start(), to->end - to->begin);
        }
        submission.submit();
    }

private:
    void find_kernels(Programs & /*programs*/) override {}
};

bool converts_f64(const Reorder &problem) {
    const bool from = problem.src().type == bnorm_f64;
    const bool to = problem.dst().type == bnorm_f64;
    return problem.steps().empty() ? from != to : from || to;
}

// The kernel does the work. A tensor on the host passes through the scratchpad.
class Rearrange final : public Compiled {
public:
    explicit Rearrange(const Reorder &problem)
        : Compiled(problem.engine()),
          problem_(problem),
          chain_({}, {problem.dst(), ~AxisSet()}, converts_f64(problem)),
          program_(plan_for(
              reorder_program(converts_f64(problem)) +
              (problem.steps().empty() ? "" : Chain::general_defines() + exact_division))) {
        chain_.append(list_after, problem.steps());
    }

    // With room to align the elements, wherever a user's scratchpad starts.
    dim_t scratch_bytes() const override {
        const auto staged = [](const MemoryDesc &md) {
            return (md.extent() + 1) * size_of(md.type);
        };
        if (problem_.src_engine().kind() == bnorm_cpu) return staged(problem_.src());
        return problem_.dst_engine().kind() == bnorm_cpu ? staged(problem_.dst()) : 0;
    }

    void execute(Stream &stream, const Arguments &args) const override {
        const Argument &from = *args[BNORM_ARG_FROM];
        const Argument &to = *args[BNORM_ARG_TO];
        const Argument *scratchpad = args[BNORM_ARG_SCRATCHPAD];
        if (scratchpad == nullptr) {
            Submission submission(stream, nullptr, 1);
            launch(submission, args, on_device(from), on_device(to));
            return submission.submit();
        }
        const Argument &host = is_on_host(from) ? from : to;
        const dim_t size = size_of(host.md->type);
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a descriptor's type has a size.
        const dim_t start = (scratchpad->start() + size - 1) / size;
        const Located staged{*host.md, buffer_of(scratchpad), start};
        // A destination's gaps make the round trip, to come back as they were.
        const bool uploads = &host == &from || host.md->extent() != host.md->elements();
        Submission submission(stream, scratchpad, &host == &to && uploads ? 3 : 2);
        if (uploads) upload(submission, host, staged.buffer, start * size);
        launch(submission, args, &host == &from ? staged : on_device(from),
               &host == &to ? staged : on_device(to));
        if (&host == &to) download(submission, staged.buffer, start * size, to);
        submission.submit();
    }

private:
    void find_kernels(Programs &programs) override {
        kernel_ = &programs.kernel(program_, "reorder");
        chain_.upload(programs.engine);
    }

    void launch(Submission &submission, const Arguments &args, const Located &from,
                const Located &to) const {
        if (chain_.lists() == 0) return launch_copy(submission, *kernel_, from, to);
        with_copy(*kernel_, from, to, [&](dim_t groups, dim_t group, const auto &...own) {
            chain_.launch(submission, *kernel_, groups, group, args, own...);
        });
    }

    const Reorder &problem_;
    Chain chain_;
    const Defines &program_;
    Kernel *kernel_ = nullptr;
};

const char *const other_context = "the engines have different contexts";

bool spans_contexts(const Reorder &problem) {
    return problem.src_engine().kind() == bnorm_gpu &&
           !problem.engine().can_access(problem.src_engine());
}

Verdict transfer(const Reorder &problem) {
    if (spans_contexts(problem)) return decline(other_context);
    if (problem.is_empty() || (problem.steps().empty() && same_bytes(problem.src(), problem.dst())))
        return accept<Transfer>(problem);
    return decline("the layouts or types differ, or there are gaps or steps");
}

Verdict rearrange(const Reorder &problem) {
    if (spans_contexts(problem)) return decline(other_context);
    if (problem.is_empty()) return decline("the tensor has no elements");
    if (converts_f64(problem) && !as_gpu(problem.engine()).has_f64()) return decline(no_f64);
    return accept<Rearrange>(problem);
}

}  // namespace

ImplList<Reorder> reorders() { return {{"ocl:transfer", transfer}, {"ocl:strided", rearrange}}; }

Defines reorder_program(bool wide) { return define("REORDER", 1) + define("WIDE", wide ? 1 : 0); }

void zero_padding(Submission &submission, Kernel &kernel, const MemoryDesc &layout,
                  const Argument &tensor) {
    launch_copy(submission, kernel, {layout, nullptr, 0},
                {layout, buffer_of(&tensor), first_element_of(&tensor)});
}

void zero_elements(Submission &submission, Kernel &kernel, const Argument &tensor) {
    MemoryDesc all_padding = *tensor.md;
    all_padding.dims[0] = 0;
    launch_copy(submission, kernel, {all_padding, nullptr, 0},
                {all_padding, buffer_of(&tensor), all_padding.offset});
}

}  // namespace bnorm::impl::gpu
