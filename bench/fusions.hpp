// Each fusion beside a yardstick, and beside the same work in separate passes, ours and oneDNN's.
#pragma once

#include "options.hpp"

namespace bench {

// In terms that belong to neither library.
struct Fusion {
    enum class Mask { none, padding, scattered };

    const char *name;
    Problem problem;    // The normalization alone.
    bool adds = false;  // To a group normalization, a value for each sample and channel.
    bool rounds = false;
    int quantized_type = 0;
    bool has_row_scales = false;
    Mask mask = Mask::none;
};

void run_fusions(const Options &options);

// These are passes.cpp. The first adds SRC to SRC_1 in place, or SRC_1 to SRC if that broadcasts.
// The second writes DST to WORKSPACE with scales that it is given, so it need not find them. Each
// is empty if the library cannot do it.
std::optional<Contender> make_bnorm_adder(const Fusion &fusion, const Buffers &buffers);
std::optional<Contender> make_dnnl_adder(const Fusion &fusion, const Buffers &buffers);
std::optional<Contender> make_bnorm_quantizer(const Fusion &fusion, const Buffers &buffers);
std::optional<Contender> make_dnnl_quantizer(const Fusion &fusion, const Buffers &buffers);

}  // namespace bench
