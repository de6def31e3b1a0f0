#include "common/runtime/memory.hpp"

#include "common/base/data_type.hpp"
#include "common/base/error.hpp"

using namespace bnorm::impl;

namespace {

Range bytes_touched(const MemoryDesc &md) {
    require(md.kind != bnorm_format_kind_any && !md.has_runtime_values(), "memory_desc is ", md,
            "; a memory needs a known layout and known sizes");
    if (md.elements() == 0) return {};
    return {md.offset * size_of(md.type), (md.offset + md.extent()) * size_of(md.type)};
}

}  // namespace

bnorm_memory::bnorm_memory(const MemoryDesc &desc, Engine &owner, void *handle)
    : md(desc),
      bytes(bytes_touched(desc)),
      vector_length(desc.is_contiguous() ? desc.elements() : -1),
      engine(owner.shared_from_this()),
      storage(owner.create_storage(static_cast<size_t>(bytes.begin) + desc.size_bytes(), handle)) {}
