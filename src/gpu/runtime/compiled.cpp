#include "gpu/runtime/compiled.hpp"

#include "bnorm.h"
#include "gpu/runtime/device.hpp"

namespace bnorm::impl::gpu {

void Compiled::prepare() {
    const std::lock_guard lock(mutex_);
    if (!is_prepared_) find_kernels(programs_);
    is_prepared_ = true;
}

BlobOrigin Compiled::origin() const {
    const bnorm_version_t &version = *bnorm_version();
    BlobOrigin origin{concat("bnorm ", version.major, ".", version.minor, ".", version.patch,
                             " with the kernels ", source_hash()),
                      identity_of(programs_.engine.device()),
                      {}};
    for (const Defines &program : planned_) origin.programs += program + "\n";
    return origin;
}

const std::string &Compiled::blob_id() const {
    const std::lock_guard lock(mutex_);
    if (blob_id_.empty()) blob_id_ = gpu::blob_id(origin());
    return blob_id_;
}

std::string Compiled::blob() const {
    Binaries binaries;
    for (const Defines &program : programs_.used)
        binaries[program] = programs_.engine.programs().binary(program);
    return pack_blob(origin(), binaries);
}

void Compiled::restore(std::string_view blob) const {
    for (const auto &[program, binary] : unpack_blob(origin(), blob))
        programs_.engine.programs().adopt(program, binary);
}

}  // namespace bnorm::impl::gpu
