#include "common/runtime/memory.hpp"

#include "common/base/error.hpp"

using namespace bnorm::impl;

namespace {

const MemoryDesc &known(const MemoryDesc &md) {
    require(md.kind != bnorm_format_kind_any && !md.has_runtime_values(), "memory_desc is ", md,
            "; a memory needs a known layout and known sizes");
    return md;
}

}  // namespace

bnorm_memory::bnorm_memory(const MemoryDesc &desc, Engine &owner, void *handle)
    : bytes(known(desc).bytes_touched()),
      type(desc.type),
      is_contiguous(desc.is_contiguous()),
      engine(owner.shared_from_this()),
      storage(owner.create_storage(static_cast<size_t>(bytes.begin) + desc.size_bytes(), handle)),
      md(desc) {}
