// Everything that is built for one instruction set, as drivers look it up.
#pragma once

#include "cpu/kernels/row_interface.hpp"
#include "cpu/kernels/step_interface.hpp"

namespace bnorm::impl::cpu {

enum class Family { runs, columns };

// Null for any other type.
template <class Kernels>
const Kernels *of_type(const ByType<Kernels> &table, bnorm_data_type_t type) {
    switch (type) {
        case bnorm_f32: return &table.f32;
        case bnorm_bf16: return &table.bf16;
        case bnorm_f16: return &table.f16;
        case bnorm_f64: return &table.f64;
        case bnorm_s8: return &table.s8;
        default: return nullptr;
    }
}

struct KernelSet {
    // The kernels for a type if they `suit`, from this set or from the one that it extends.
    template <class Suit>
    const DataKernels *find(Family family, bool activates, bnorm_data_type_t type,
                            const Suit &suit) const {
        for (const KernelSet *set = this; set != nullptr; set = set->base) {
            const ByType<DataKernels> &table =
                family == Family::runs ? (activates ? set->activating->runs : set->runs)
                                       : (activates ? set->activating->columns : set->columns);
            const DataKernels *kernels = of_type(table, type);
            if (kernels && suit(*kernels)) return kernels;
        }
        return nullptr;
    }

    const StageKernels &stages_in(bnorm_data_type_t real) const {
        return real == bnorm_f64 ? stages.f64 : stages.f32;
    }

    const StepKernels &steps_in(bnorm_data_type_t real) const {
        return real == bnorm_f64 ? steps.f64 : steps.f32;
    }

    const ChannelKernels &channel_kernels_in(bnorm_data_type_t real) const {
        return real == bnorm_f64 ? channels.f64 : channels.f32;
    }

    const ByType<DataKernels> &runs;
    const ByType<DataKernels> &columns;
    const ByReal<StageKernels> &stages;
    const ByReal<StepKernels> &steps;
    const ByReal<ChannelKernels> &channels;
    const CopyKernels &copies;
    const RowTables *rows;  // These two may be null.
    const ByFamily<DataKernels> *activating;
    const KernelSet *base;  // Null, unless this set only adds a few kernels to another.
};

}  // namespace bnorm::impl::cpu
