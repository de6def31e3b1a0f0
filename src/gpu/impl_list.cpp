// The OpenCL engine's implementations.
#include "gpu/copy/reorder.hpp"
#include "gpu/norm/moments_merge.hpp"
#include "gpu/norm/normalization.hpp"
#include "gpu/runtime/engine.hpp"

namespace bnorm::impl::gpu {

const ImplLists &GpuEngine::impls() const {
    static const ImplLists lists = {normalizations(), moments_merges(), {}, reorders()};
    return lists;
}

}  // namespace bnorm::impl::gpu
