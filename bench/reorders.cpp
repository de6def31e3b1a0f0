#include "reorders.hpp"

#include <bnorm.hpp>

#include <algorithm>
#include <stdexcept>

#include "report.hpp"
#include "stream_loop.hpp"
#include "timing.hpp"

namespace bench {
namespace {

struct Kind {
    const char *layouts;
    const char *types;
    int from_tag;
    int to_tag;
    int from_type;
    int to_type;
    int64_t slices = 1;  // The source has this many times the channels.
};

constexpr Kind kinds[] = {
    {"nchw", "f32>bf16", bnorm_nchw, bnorm_nchw, bnorm_f32, bnorm_bf16},
    {"nchw", "bf16>f32", bnorm_nchw, bnorm_nchw, bnorm_bf16, bnorm_f32},
    {"nchw>nhwc", "f32", bnorm_nchw, bnorm_nhwc, bnorm_f32, bnorm_f32},
    {"nhwc>nchw", "f32", bnorm_nhwc, bnorm_nchw, bnorm_f32, bnorm_f32},
    {"nchw>nhwc", "bf16", bnorm_nchw, bnorm_nhwc, bnorm_bf16, bnorm_bf16},
    {"nchw>nhwc", "f32>bf16", bnorm_nchw, bnorm_nhwc, bnorm_f32, bnorm_bf16},
    {"nchw>nChw16c", "f32", bnorm_nchw, bnorm_nChw16c, bnorm_f32, bnorm_f32},
    {"nChw16c>nchw", "f32", bnorm_nChw16c, bnorm_nchw, bnorm_f32, bnorm_f32},
    {"nhwc>nChw16c", "f32", bnorm_nhwc, bnorm_nChw16c, bnorm_f32, bnorm_f32},
    {"nChw16c>nhwc", "f32", bnorm_nChw16c, bnorm_nhwc, bnorm_f32, bnorm_f32},
    {"half of nchw", "f32", bnorm_nchw, bnorm_nchw, bnorm_f32, bnorm_f32, 2},
    {"half of nhwc", "f32", bnorm_nhwc, bnorm_nhwc, bnorm_f32, bnorm_f32, 2},
};

size_t bytes_of(int type) { return bnorm_data_type_size(static_cast<bnorm_data_type_t>(type)); }

// Room for any of the kinds, filled with values that are normal in each type.
bnorm::memory buffer_for(const Shape &shape) {
    const int64_t words = 2 * shape.elements() / shape.dims[1] * (shape.dims[1] + 16);
    bnorm::memory buffer({{words}, bnorm::memory::data_type::f32, bnorm::memory::format_tag::x},
                         {bnorm::engine::kind::cpu, 0});
    std::fill_n(static_cast<uint32_t *>(buffer.get_data_handle()), words, 0x3f903fa0);
    return buffer;
}

Row measure(const Kind &kind, const Shape &shape, void *from, void *to, const Options &options) {
    const Copy copy{shape.dims,     kind.slices * shape.dims[1],
                    kind.from_type, kind.from_tag,
                    kind.to_type,   kind.to_tag};
    const size_t bytes = shape.elements() * (bytes_of(kind.from_type) + bytes_of(kind.to_type));
    std::vector<Contender> contenders{
        make_bnorm_copier(copy, from, to),
        make_stream_loop(Pass::inference, {{BNORM_ARG_SRC, from}, {BNORM_ARG_DST, to}}, bytes / 2)};
#ifdef WITH_ONEDNN
    if (options.with_onednn) contenders.push_back(make_dnnl_copier(copy, from, to));
#endif
    const std::vector<double> seconds = time_in_turns(contenders, options.seconds);

    Row row;
    row.shape = shape.text();
    row.layout = kind.layouts;
    row.type = kind.types;
    row.pass = "reorder";
    row.elements = static_cast<double>(shape.elements());
    row.bytes = static_cast<double>(bytes);
    row.implementation = contenders[0].implementation;
    row.seconds = seconds[0];
    row.stream_seconds = seconds[1];
    if (contenders.size() > 2) {
        row.onednn_implementation = contenders[2].implementation;
        row.onednn_seconds = seconds[2];
    }
    return row;
}

}  // namespace

void run_reorders(const Options &options) {
    for (const Shape &shape : options.shapes) {
        if (shape.dims.size() != 4)
            throw std::invalid_argument("--reorders has the shape " + shape.text() +
                                        "; it takes images, of rank 4");
    }
    Report report(options.csv, options.shapes.size() * std::size(kinds),
                  "bnorm " + bnorm_version_text() + ", threads: " + std::to_string(thread_count()));
    for (const Shape &shape : options.shapes) {
        const bnorm::memory from = buffer_for(shape);
        const bnorm::memory to = buffer_for(shape);
        for (const Kind &kind : kinds)
            report.add(measure(kind, shape, from.get_data_handle(), to.get_data_handle(), options));
    }
    report.finish();
}

}  // namespace bench
