// Finds damage in stored bytes. It is no defence against forgery.
#pragma once

#include <cstdint>
#include <string_view>

namespace bnorm::impl {

// FNV-1a. A change of one byte always changes its lower half too.
inline uint64_t checksum(std::string_view bytes) {
    uint64_t hash = 0xcbf29ce484222325;
    for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    return hash;
}

}  // namespace bnorm::impl
