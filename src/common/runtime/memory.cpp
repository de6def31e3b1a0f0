#include "common/runtime/memory.hpp"

#include "common/base/data_type.hpp"
#include "common/base/error.hpp"

namespace bnorm::impl {
namespace {

Range bytes_touched(const MemoryDesc &md) {
    require(md.kind != bnorm_format_kind_any && !md.has_runtime_values(), "memory_desc is ", md,
            "; a memory needs a known layout and known sizes");
    if (md.elements() == 0) return {};
    return {md.offset * size_of(md.type), (md.offset + md.extent()) * size_of(md.type)};
}

}  // namespace

Memory::Memory(const MemoryDesc &desc, Engine &owner, Storage &buffer)
    : md(desc),
      bytes(bytes_touched(desc)),
      vector_length(desc.is_contiguous() ? desc.elements() : -1),
      engine(&owner),
      storage(&buffer) {}

MemoryOwner::MemoryOwner(const MemoryDesc &desc, Engine &owner, void *handle)
    : own_md(desc),
      own_engine(owner.shared_from_this()),
      own_storage(owner.create_storage(
          static_cast<size_t>(bytes_touched(desc).begin) + desc.size_bytes(), handle)) {}

}  // namespace bnorm::impl
