// The bytes of a cache blob. They are a cache, so only the version that wrote them reads them.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "gpu/runtime/program.hpp"

namespace bnorm::impl::gpu {

// What the binaries of a blob are good for.
struct BlobOrigin {
    std::string library;
    std::string device;
    std::string programs;  // The defines of those that the descriptor asks for.
};

using Binaries = std::map<Defines, std::string>;

std::string blob_id(const BlobOrigin &origin);
std::string pack_blob(const BlobOrigin &origin, const Binaries &binaries);

// Fails if the blob is damaged, or has another origin.
Binaries unpack_blob(const BlobOrigin &origin, std::string_view blob);

}  // namespace bnorm::impl::gpu
