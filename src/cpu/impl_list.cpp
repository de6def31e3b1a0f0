#include "cpu/impl_list.hpp"

#include <algorithm>

#include "common/arguments.hpp"
#include "common/batch_norm.hpp"
#include "common/reorder.hpp"
#include "cpu/driver.hpp"
#include "cpu/host_storage.hpp"
#include "cpu/isa.hpp"
#include "cpu/reference_sweep.hpp"
#include "cpu/reorder.hpp"
#include "cpu/targets.hpp"
#include "cpu/vector_sweep.hpp"

namespace bnorm::impl::cpu {
namespace {

// With no elements, the only results are gradients that are sums of nothing.
class EmptyBatchNorm final : public Implementation {
public:
    void execute(Stream & /*stream*/, const Arguments &args) const override {
        for (const Memory *gradient : {args[BNORM_ARG_DIFF_SCALE], args[BNORM_ARG_DIFF_SHIFT]}) {
            if (gradient) std::fill_n(host_data<float>(gradient), gradient->md.elements(), 0.0F);
        }
    }
};

class StridedReorder final : public Implementation {
public:
    explicit StridedReorder(const Reorder &problem) : problem_(problem) {}

    void execute(Stream & /*stream*/, const Arguments &args) const override {
        reorder(problem_.src(), host_data(args[BNORM_ARG_FROM]), problem_.dst(),
                host_data(args[BNORM_ARG_TO]));
    }

private:
    const Reorder &problem_;
};

template <const KernelSet &set>
Verdict vectorized(const BatchNorm &problem) {
    if (problem.is_empty()) return decline("the tensor has no elements");
    const bnorm_data_type_t type = problem.src().type;
    if (!problem.has_one_data_type()) return decline("the data tensors differ in type");
    const TypeKernels &kernels = type == bnorm_f32    ? set.f32
                                 : type == bnorm_bf16 ? set.bf16
                                                      : set.f16;
    if (kernels.runs.forward == nullptr) {
        return decline("this instruction set adds nothing for the type");
    }

    const std::optional<View> view = view_of(problem.data_layouts());
    if (!view) return decline("the layouts differ, or do not merge into [outer][channels][inner]");
    return accept<Driver>(problem, std::make_unique<VectorSweep>(problem, *view, kernels),
                          set.channels);
}

template <const KernelSet &set, bnorm_cpu_isa_t isa>
Verdict on_x86(const BatchNorm &problem) {
    if (!isa_is_allowed(isa)) return decline("the instruction set is above the limit that was set");
    return cpu_has(isa) ? vectorized<set>(problem) : decline("the CPU lacks the instruction set");
}

template <const KernelSet &set, int bits>
Verdict on_sve(const BatchNorm &problem) {
    return sve_bits() == bits ? vectorized<set>(problem)
                              : decline("the CPU has no SVE of this length");
}

Verdict reference(const BatchNorm &problem) {
    if (problem.is_empty()) return accept<EmptyBatchNorm>();
    return accept<Driver>(problem, std::make_unique<ReferenceSweep>(problem),
                          baseline::kernels.channels);
}

}  // namespace

const Engine::ImplList<BatchNorm> &batch_norm_impl_list() {
    static const Engine::ImplList<BatchNorm> list = {
#ifdef BNORM_WITH_X86
        {"simd:avx512_bf16", on_x86<avx512_bf16::kernels, bnorm_cpu_isa_avx512_core_bf16>},
        {"simd:avx512", on_x86<avx512::kernels, bnorm_cpu_isa_avx512_core>},
        {"simd:avx2", on_x86<avx2::kernels, bnorm_cpu_isa_avx2>},
#endif
#ifdef BNORM_WITH_SVE
        {"simd:sve512", on_sve<sve512::kernels, 512>},
        {"simd:sve256", on_sve<sve256::kernels, 256>},
        {"simd:sve128", on_sve<sve128::kernels, 128>},
#endif
#ifdef BNORM_WITH_NEON
        {"simd:neon", vectorized<neon::kernels>},
#endif
        {"simd:baseline", vectorized<baseline::kernels>},
        {"ref:any", reference},
    };
    return list;
}

const Engine::ImplList<Reorder> &reorder_impl_list() {
    static const Engine::ImplList<Reorder> list = {
        {"ref:any", [](const Reorder &problem) { return accept<StridedReorder>(problem); }},
    };
    return list;
}

}  // namespace bnorm::impl::cpu
