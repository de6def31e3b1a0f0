#include "cpu/impl_list.hpp"

#include "common/reorder.hpp"
#include "cpu/driver.hpp"
#include "cpu/folding.hpp"
#include "cpu/host_storage.hpp"
#include "cpu/isa.hpp"
#include "cpu/moments_merge.hpp"
#include "cpu/reference_sweep.hpp"
#include "cpu/reorder.hpp"
#include "cpu/strided.hpp"
#include "cpu/targets.hpp"
#include "cpu/vector_sweep.hpp"

namespace bnorm::impl::cpu {
namespace {

class EmptyNormalization final : public Implementation {
public:
    explicit EmptyNormalization(const Problem &problem) : problem_(problem) {}

    void execute(Stream & /*stream*/, const Arguments &args) const override {
        for (const Memory *output : problem_.sums_of_nothing(args)) {
            if (output) zero_elements(output->md, host_data(output));
        }
    }

private:
    const Problem &problem_;
};

class StridedReorder final : public Implementation {
public:
    explicit StridedReorder(const Reorder &problem) : problem_(problem) {}

    void execute(Stream &stream, const Arguments &args) const override {
        reorder(Threads(stream), problem_.src(), host_data(args[BNORM_ARG_FROM]), problem_.dst(),
                host_data(args[BNORM_ARG_TO]));
    }

private:
    const Reorder &problem_;
};

// `type` is undef for mixed types.
const TypeKernels &kernels_for(const KernelSet &set, const Problem &problem,
                               bnorm_data_type_t type) {
    if (problem.wide) return set.wide;
    return type == bnorm_f32    ? set.f32
           : type == bnorm_bf16 ? set.bf16
           : type == bnorm_f16  ? set.f16
                                : set.mixed;
}

// Stages as few tensors as give the problem a view with full vectors, or failing that any view.
std::unique_ptr<Sweep> vector_sweep(const KernelSet &set, const Problem &problem) {
    const bool has_result = problem.data.result != nullptr;
    for (const Staged staged : {Staged{},
                                {false, has_result},
                                {problem.backward, false},
                                {problem.backward, has_result}}) {
        DataLayouts layouts = problem.data;
        if (staged.diff_dst) layouts.diff_dst = nullptr;
        if (staged.result) layouts.result = nullptr;
        const std::optional<View> view = view_of(layouts, problem.kind != Problem::Kind::batch);
        if (!view || (view->has_single_elements() && (layouts.diff_dst || layouts.result)))
            continue;
        return std::make_unique<VectorSweep>(problem, *view, staged,
                                             kernels_for(set, problem, problem.common_type()),
                                             kernels_for(set, problem, problem.data.src->type));
    }
    return nullptr;
}

// Without a `sweep` it uses the reference.
std::shared_ptr<const Driver> drive(const KernelSet &set, const Problem &problem,
                                    std::unique_ptr<Sweep> sweep) {
    const auto make = [&](const Problem &pass, std::unique_ptr<Sweep> chosen,
                          std::shared_ptr<const Driver> before) {
        if (!chosen) chosen = std::make_unique<ReferenceSweep>(pass);
        return std::make_shared<const Driver>(pass, std::move(chosen),
                                              pass.wide ? set.wide_channels : set.channels,
                                              std::move(before));
    };
    std::shared_ptr<const Driver> before;
    if (const Problem *pass = problem.parameter_pass) {
        before = make(*pass, sweep ? vector_sweep(set, *pass) : nullptr, nullptr);
    }
    return make(problem, std::move(sweep), std::move(before));
}

template <const KernelSet &set>
Verdict vectorized(const Problem &problem) {
    if (problem.is_empty()) return decline("the tensor has no elements");
    if (kernels_for(set, problem, problem.common_type()).runs.forward == nullptr) {
        return decline("this instruction set adds nothing for the types");
    }
    std::unique_ptr<Sweep> sweep = vector_sweep(set, problem);
    if (!sweep) return decline("src, or its mask, does not merge into [outer][channels][inner]");
    return {drive(set, problem, std::move(sweep))};
}

template <const KernelSet &set, bnorm_cpu_isa_t isa>
Verdict on_x86(const Problem &problem) {
    if (!isa_is_allowed(isa)) return decline("the instruction set is above the limit that was set");
    return cpu_has(isa) ? vectorized<set>(problem) : decline("the CPU lacks the instruction set");
}

template <const KernelSet &set, int bits>
Verdict on_sve(const Problem &problem) {
    return sve_bits() == bits ? vectorized<set>(problem)
                              : decline("the CPU has no SVE of this length");
}

// An empty shard still has the whole batch's statistics to write.
Verdict reference(const Problem &problem) {
    if (problem.is_empty() && problem.phase != bnorm_phase_apply)
        return accept<EmptyNormalization>(problem);
    return {drive(baseline::kernels, problem, nullptr)};
}

ImplList<Problem> normalizations() {
    return {
#ifdef BNORM_WITH_AVX512
        {"simd:avx512_bf16", on_x86<avx512_bf16::kernels, bnorm_cpu_isa_avx512_core_bf16>},
        {"simd:avx512", on_x86<avx512::kernels, bnorm_cpu_isa_avx512_core>},
#endif
#ifdef BNORM_WITH_AVX2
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
}

}  // namespace

const ImplLists &impl_lists() {
    static const ImplLists lists = {
        normalizations(),
        {{"ref:any", merge_moments}},
        {{"ref:any", fold}},
        {{"ref:any", [](const Reorder &problem) { return accept<StridedReorder>(problem); }}},
    };
    return lists;
}

}  // namespace bnorm::impl::cpu
