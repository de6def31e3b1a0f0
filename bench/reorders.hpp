// Reorders, beside oneDNN's and beside the stream loop.
#pragma once

#include "options.hpp"

namespace bench {

// In terms that belong to neither library.
struct Copy {
    std::vector<int64_t> dims;
    int64_t source_channels;  // More than those of `dims` if the source is a slice.
    int from_type;
    int from_tag;
    int to_type;
    int to_tag;
};

// These are copy_contender.cpp.
Contender make_bnorm_copier(const Copy &copy, void *from, void *to);
Contender make_dnnl_copier(const Copy &copy, void *from, void *to);

void run_reorders(const Options &options);

}  // namespace bench
