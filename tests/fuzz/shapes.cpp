// The libFuzzer target for the benchmark's parser of shapes.
#include "shapes.hpp"

#include <cstdlib>
#include <stdexcept>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try {
        for (const bench::Shape &shape : bench::parse_shapes({data, data + size})) {
            const bool is_sound = shape.dims.size() >= 2 && shape.elements() > 0 &&
                                  shape.epsilon >= 0 && !shape.text().empty();
            if (!is_sound) std::abort();
        }
    } catch (const std::invalid_argument &) {
        // The one way to refuse.
    }
    return 0;
}
