#include "cpu/impl_list.hpp"

#include "common/base/error.hpp"
#include "common/ops/reorder.hpp"
#include "common/system/system.hpp"
#include "cpu/channels/driver.hpp"
#include "cpu/execution/driver.hpp"
#include "cpu/folding.hpp"
#include "cpu/kernels/tables.hpp"
#include "cpu/moments_merge.hpp"
#include "cpu/platform/isa.hpp"
#include "cpu/platform/tuning.hpp"
#include "cpu/reorder/in_tiles.hpp"
#include "cpu/reorder/with_steps.hpp"
#include "cpu/rows/driver.hpp"
#include "cpu/rows/plan.hpp"

// The builds that cmake/KernelTargets.cmake makes.
#define BNORM_KERNEL_SET(target, rows, activating)                           \
    BNORM_DECLARE_TABLES(target)                                             \
    namespace bnorm::impl::cpu::target {                                     \
    constexpr KernelSet kernels{run_kernels,  column_kernels,  stages,       \
                                step_kernels, channel_kernels, copy_kernels, \
                                rows,         activating,      nullptr};     \
    }

#ifdef BNORM_WITH_AVX512
BNORM_KERNEL_SET(avx512, &row_kernels, &activating_kernels)
BNORM_DECLARE_TABLES(avx512_bf16)
namespace bnorm::impl::cpu::avx512_bf16 {
constexpr KernelSet kernels{run_kernels,          column_kernels,          avx512::stages,
                            avx512::step_kernels, avx512::channel_kernels, avx512::copy_kernels,
                            &row_kernels,         &activating_kernels,     &avx512::kernels};
}
#endif
#ifdef BNORM_WITH_AVX2
BNORM_KERNEL_SET(avx2, &row_kernels, &activating_kernels)
#endif
#ifdef BNORM_WITH_SVE
BNORM_KERNEL_SET(sve512, &row_kernels, &activating_kernels)
BNORM_KERNEL_SET(sve256, &row_kernels, &activating_kernels)
BNORM_KERNEL_SET(sve128, &row_kernels, &activating_kernels)
#endif
#ifdef BNORM_WITH_NEON
BNORM_KERNEL_SET(neon, &row_kernels, &activating_kernels)
#endif
BNORM_KERNEL_SET(baseline, nullptr, nullptr)

namespace bnorm::impl::cpu {
namespace {

class EmptyNormalization final : public Driver {
public:
    explicit EmptyNormalization(const Problem &problem) : Driver(problem), problem_(problem) {}

private:
    void run(const Threads &threads, const Arguments &args) const override {
        if (threads.leads()) zero_sums_of_nothing(problem_, args);
    }

    const Problem &problem_;
};

Verdict with_kernels(const Problem &problem, const KernelSet &set) {
    if (problem.space.is_empty()) return decline("the tensor has no elements");
    const DataKernels *own = of_type(set.runs, problem.wide ? bnorm_f64 : problem.common_type());
    if (set.base && !(own && own->fused_forward))
        return decline("this instruction set adds nothing for the types");
    Verdict by_rows = drive_rows(problem, set);
    if (by_rows.implementation) return by_rows;
    if (set.base && RowPlan::of(problem, *set.base))
        return decline("the row kernels of the next instruction set take it");
    return drive_channels(problem, set);
}

Verdict with_kernels(const Reorder &request, const KernelSet &set) {
    if (set.base) return decline("this instruction set adds nothing for the types");
    return request.steps().empty() ? reorder_in_tiles(request, set)
                                   : reorder_with_steps(request, set);
}

template <class Request, const KernelSet &set>
Verdict anywhere(const Request &request) {
    return with_kernels(request, set);
}

template <class Request, const KernelSet &set, bnorm_cpu_isa_t isa>
Verdict on_x86(const Request &request) {
    if (!isa_is_allowed(isa)) return decline("the instruction set is above the limit that was set");
    return cpu_has(isa) ? with_kernels(request, set) : decline("the CPU lacks the instruction set");
}

template <class Request, const KernelSet &set, int bits>
Verdict on_sve(const Request &request) {
    return sve_bits() == bits ? with_kernels(request, set)
                              : decline("the CPU has no SVE of this length");
}

// An empty shard still has the whole batch's statistics to write.
Verdict reference(const Problem &problem) {
    if (problem.space.is_empty() && problem.phase != bnorm_phase_apply)
        return accept<EmptyNormalization>(problem);
    return drive_reference(problem, baseline::kernels);
}

template <class Request>
ImplList<Request> kernels_then(Verdict (*last)(const Request &)) {
    return {
#ifdef BNORM_WITH_AVX512
        {"simd:avx512_bf16", on_x86<Request, avx512_bf16::kernels, bnorm_cpu_isa_avx512_core_bf16>},
        {"simd:avx512", on_x86<Request, avx512::kernels, bnorm_cpu_isa_avx512_core>},
#endif
#ifdef BNORM_WITH_AVX2
        {"simd:avx2", on_x86<Request, avx2::kernels, bnorm_cpu_isa_avx2>},
#endif
#ifdef BNORM_WITH_SVE
        {"simd:sve512", on_sve<Request, sve512::kernels, 512>},
        {"simd:sve256", on_sve<Request, sve256::kernels, 256>},
        {"simd:sve128", on_sve<Request, sve128::kernels, 128>},
#endif
#ifdef BNORM_WITH_NEON
        {"simd:neon", anywhere<Request, neon::kernels>},
#endif
        {"simd:baseline", anywhere<Request, baseline::kernels>},
        {"ref:any", last},
    };
}

}  // namespace

const ImplLists &impl_lists() {
    static const ImplLists lists = {
        kernels_then(reference),
        {{"ref:any", merge_moments}},
        {{"ref:any", fold}},
        kernels_then(reorder_by_reference),
    };
    return lists;
}

namespace {

// A child would wait forever for a static that another thread was making at the fork.
void finish_statics() {
    guard([] {
        impl_lists();
        tuning();
        sve_bits();
    });
}

[[maybe_unused]] const bool forks_finish_statics =
    system::call_at_each_fork({finish_statics, nullptr, nullptr});

}  // namespace
}  // namespace bnorm::impl::cpu
