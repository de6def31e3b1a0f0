#include "gpu/runtime/cache_blob.hpp"

#include <cstdint>
#include <cstring>

#include "common/base/checksum.hpp"
#include "common/base/error.hpp"

namespace bnorm::impl::gpu {
namespace {

// A blob is a checksum and then fields, each of which is a length and that many bytes.
using Number = uint64_t;

std::string encode(Number number) {
    return {reinterpret_cast<const char *>(&number), sizeof number};
}

std::string field(const std::string &bytes) { return encode(bytes.size()) + bytes; }

std::string_view take_bytes(std::string_view &rest, Number count) {
    require(count <= rest.size(), "cache_blob is cut short; it must be as it was written");
    const std::string_view bytes = rest.substr(0, count);
    rest.remove_prefix(count);
    return bytes;
}

Number take_number(std::string_view &rest) {
    Number number = 0;
    std::memcpy(&number, take_bytes(rest, sizeof number).data(), sizeof number);
    return number;
}

std::string take_field(std::string_view &rest) {
    const Number length = take_number(rest);
    return std::string(take_bytes(rest, length));
}

}  // namespace

std::string blob_id(const BlobOrigin &origin) {
    return field(origin.library) + field(origin.device) + field(origin.programs);
}

std::string pack_blob(const BlobOrigin &origin, const Binaries &binaries) {
    std::string fields = blob_id(origin);
    for (const auto &[program, binary] : binaries) fields += field(program) + field(binary);
    return encode(checksum(fields)) + fields;
}

Binaries unpack_blob(const BlobOrigin &origin, std::string_view blob) {
    const size_t size = blob.size();
    const Number expected = take_number(blob);
    require(checksum(blob) == expected, "cache_blob, of ", size,
            " bytes, is damaged or is no blob; it must be as it was written");
    const std::string library = take_field(blob);
    require(library == origin.library, "cache_blob is from ", library, "; it must be from ",
            origin.library);
    const std::string device = take_field(blob);
    require(device == origin.device, "cache_blob is for ", device, "; it must be for ",
            origin.device);
    require(take_field(blob) == origin.programs,
            "cache_blob is of another primitive; its descriptor must have the same cache blob id");
    Binaries binaries;
    while (!blob.empty()) {
        const Defines program = take_field(blob);
        binaries[program] = take_field(blob);
    }
    return binaries;
}

}  // namespace bnorm::impl::gpu
