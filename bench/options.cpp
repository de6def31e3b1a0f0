#include "options.hpp"

#include <bnorm.h>
#include <getopt.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <stdexcept>

namespace bench {
namespace {

const std::vector<Layout> known_layouts = {
    {"nchw", 1, {bnorm_nc, bnorm_ncw, bnorm_nchw, bnorm_ncdhw}},
    {"nhwc", 1, {bnorm_nc, bnorm_nwc, bnorm_nhwc, bnorm_ndhwc}},
    {"nChw8c", 8, {0, bnorm_nCw8c, bnorm_nChw8c, bnorm_nCdhw8c}},
    {"nChw16c", 16, {0, bnorm_nCw16c, bnorm_nChw16c, bnorm_nCdhw16c}},
};
const std::vector<Named<bool>> known_engines = {{"cpu", false}, {"gpu", true}};
const std::vector<Named<int>> known_types = {{"f32", bnorm_f32},
                                             {"bf16", bnorm_bf16},
                                             {"f16", bnorm_f16},
                                             {"f64", bnorm_f64},
                                             {"s8", bnorm_s8}};
const std::vector<Named<Pass>> known_passes = {
    {"inference", Pass::inference}, {"training", Pass::training}, {"backward", Pass::backward}};

const std::vector<Named<PostOp>> known_post_ops = {
    {"silu", PostOp::silu},         {"gelu", PostOp::gelu}, {"hardswish", PostOp::hardswish},
    {"adaptive", PostOp::adaptive}, {"add", PostOp::add},   {"s8", PostOp::s8}};

// Its inference would be given the statistics, and so do less.
void make_batch_norm(Problem &problem) {
    problem.groups = 0;
    if (problem.pass == Pass::inference) problem.pass = Pass::training;
}

// Channels first becomes channels last, and any other layout channels first.
void transpose_diff_dst(Problem &problem) {
    const size_t index = problem.shape.dims.size() - 2;
    problem.diff_dst_tag =
        known_layouts[problem.tag == known_layouts[0].tags[index] ? 1 : 0].tags[index];
}

const std::vector<Named<Variation>> known_variations = {
    {"running_stats",
     [](Problem &p) { p.flags |= bnorm_update_running_stats | bnorm_unbiased_running_variance; }},
    {"relu", [](Problem &p) { p.flags |= bnorm_fuse_norm_relu; }},
    {"f16", [](Problem &p) { p.type = p.result_type = bnorm_f16; }},
    {"bf16_result", [](Problem &p) { p.result_type = bnorm_bf16; }},
    {"mixed_layouts", transpose_diff_dst},
    {"one_step", [](Problem &p) { p.one_step = true; }},
    {"batch_norm", make_batch_norm},
    {"silu", [](Problem &p) { p.post_op = PostOp::silu; }},
    {"unfused", [](Problem &p) { p.unfused = true; }},
};

template <class Entry>
std::vector<Entry> pick(const std::string &option, const std::string &list,
                        const std::vector<Entry> &known) {
    std::vector<Entry> picked;
    std::istringstream names(list + ",");
    for (std::string name; std::getline(names, name, ',');) {
        const auto found = std::find_if(known.begin(), known.end(),
                                        [&](const Entry &e) { return e.name == name; });
        if (found == known.end()) {
            std::ostringstream message;
            message << option << " has '" << name << "'; the choices are";
            for (const Entry &entry : known) message << " " << entry.name;
            throw std::invalid_argument(message.str());
        }
        picked.push_back(*found);
    }
    return picked;
}

unsigned parse_flags(const std::string &letters) {
    const std::string by_bit = "GCHRAM";
    if (letters.find_first_not_of(by_bit) != std::string::npos) {
        throw std::invalid_argument("--flags is '" + letters + "'; it takes letters of " + by_bit);
    }
    unsigned flags = 0;
    for (const char letter : letters) flags |= 1U << by_bit.find(letter);
    return flags;
}

double parse_seconds(const std::string &text) {
    char *end = nullptr;
    const double seconds = std::strtod(text.c_str(), &end);
    if (*end != '\0' || !(seconds > 0 && seconds <= 3600)) {
        throw std::invalid_argument("--time is '" + text +
                                    "'; it takes seconds, above 0 and up to 3600");
    }
    return seconds;
}

void fill_in_defaults(Options &options) {
    const char *suite = options.layer ? "rows" : options.group ? "groups" : "standard";
    if (options.shapes.empty())
        options.shapes = parse_shapes(options.reorders  ? "copies"
                                      : options.fusions ? "fusions"
                                                        : suite);
    if (options.layouts.empty())
        options.layouts =
            pick("--layouts", options.group ? "nchw,nhwc" : "nchw,nhwc,nChw16c", known_layouts);
    if (!options.passes.empty()) return;
    options.passes =
        options.layer ? pick("--passes", "inference,backward", known_passes) : known_passes;
    if (options.post_op >= PostOp::adaptive) options.passes.pop_back();
}

}  // namespace

std::string usage() {
    std::string suites;
    for (const std::string &name : suite_names()) suites += " " + name;
    return "Usage: bnorm_bench [options] [shape or suite ...]\n"
           "Times bnorm beside a plain streaming loop and oneDNN.\n\n"
           "A shape is spelled as in benchdnn: mb32ic64ih56 is 32x64x56x56. Adding of1 starts "
           "each\nbuffer one element past an aligned address.\n"
           "Suites:" +
           suites +
           ".\nThe default is standard; or rows, groups, copies or fusions with --layer, "
           "--group,\n--reorders or --fusions.\n\n"
           "  --engine=KIND   cpu (default), or gpu: the first OpenCL device, beside a device "
           "copy\n"
           "  --layer         layer normalization over C, instead of batch normalization;\n"
           "                  unless --flags is given, each row is also timed as RMS with a scale\n"
           "  --group         group normalization; g8mb2ic64ih56 has 8 groups, and the default is "
           "1\n"
           "  --post-op=NAME  silu, gelu or hardswish; or in a forward pass: add (a tensor),\n"
           "                  adaptive (a scale and a shift for each 256 rows) or s8 (with a "
           "scale)\n"
           "  --reorders      copies between layouts and types, instead of a normalization\n"
           "  --fusions       an add or 8-bit output for shapes of rank 2, masks for rank 3, and "
           "an\n"
           "                  add before group normalization for rank 4, beside separate passes\n"
           "  --cliffs        a fixed list of awkward problems, each beside an ordinary one\n"
           "  --calls         the cost of a small call, warm and cold, beside a loop by hand\n"
           "  --layouts=LIST  of nchw, nhwc, nChw8c, nChw16c (default nchw,nhwc,nChw16c; with\n"
           "                  --group, the first two); a blocked one is left out\n"
           "                  where C is less than its block\n"
           "  --types=LIST    of f32, bf16, f16, f64, s8 (default f32,bf16)\n"
           "  --passes=LIST   of inference, training, backward (default all; with --layer,\n"
           "                  inference and backward)\n"
           "  --flags=LETTERS G given statistics, C scale, H shift, R ReLU, A add and ReLU,\n"
           "                  M RMS (default CH; batch normalization's inference always has G)\n"
           "  --versus=NAME   also time bnorm with one change: running_stats, relu, f16,\n"
           "                  bf16_result, mixed_layouts, one_step, batch_norm, silu, or unfused,\n"
           "                  which leaves the activation of a forward pass to oneDNN\n"
           "  --creation      time making a descriptor and primitive, with oneDNN's cache off\n"
           "  --time=SECONDS  for each contender in each row (default 0.2)\n"
           "  --csv           print CSV instead of a table\n"
           "  --lockstep      after each row, wait for a line on standard input\n"
           "  --no-onednn     leave oneDNN out\n\n"
           "OMP_NUM_THREADS sets the threads of all contenders.\n";
}

Options parse_options(int argc, char **argv) {
    const option known[] = {
        {"engine", required_argument, nullptr, 'e'}, {"layouts", required_argument, nullptr, 'l'},
        {"types", required_argument, nullptr, 't'},  {"passes", required_argument, nullptr, 'p'},
        {"flags", required_argument, nullptr, 'f'},  {"time", required_argument, nullptr, 's'},
        {"csv", no_argument, nullptr, 'c'},          {"no-onednn", no_argument, nullptr, 'n'},
        {"versus", required_argument, nullptr, 'v'}, {"layer", no_argument, nullptr, 'y'},
        {"group", no_argument, nullptr, 'g'},        {"post-op", required_argument, nullptr, 'a'},
        {"cliffs", no_argument, nullptr, 'i'},       {"calls", no_argument, nullptr, 'A'},
        {"fusions", no_argument, nullptr, 'u'},      {"reorders", no_argument, nullptr, 'o'},
        {"creation", no_argument, nullptr, 'r'},     {"help", no_argument, nullptr, 'h'},
        {"lockstep", no_argument, nullptr, 'k'},     {}};
    Options options;
    options.types = pick("--types", "f32,bf16", known_types);
    bool has_flags = false;
    options.flags = parse_flags("CH");
    for (int key = 0; (key = getopt_long(argc, argv, "h", known, nullptr)) != -1;) {
        switch (key) {
            case 'e': options.on_gpu = pick("--engine", optarg, known_engines).back().value; break;
            case 'l': options.layouts = pick("--layouts", optarg, known_layouts); break;
            case 't': options.types = pick("--types", optarg, known_types); break;
            case 'p': options.passes = pick("--passes", optarg, known_passes); break;
            case 'f':
                options.flags = parse_flags(optarg);
                has_flags = true;
                break;
            case 's': options.seconds = parse_seconds(optarg); break;
            case 'v':
                options.variation = pick("--versus", optarg, known_variations).back().value;
                break;
            case 'y': options.layer = true; break;
            case 'g': options.group = true; break;
            case 'a':
                options.post_op = pick("--post-op", optarg, known_post_ops).back().value;
                break;
            case 'i': options.cliffs = true; break;
            case 'A': options.small_calls = true; break;
            case 'u': options.fusions = true; break;
            case 'o': options.reorders = true; break;
            case 'r': options.creation = true; break;
            case 'c': options.csv = true; break;
            case 'k': options.lockstep = true; break;
            case 'n': options.with_onednn = false; break;
            case 'h': options.help = true; break;
            default: throw std::invalid_argument("see --help");
        }
    }
    for (int i = optind; i < argc; ++i) {
        const std::vector<Shape> shapes = parse_shapes(argv[i]);
        options.shapes.insert(options.shapes.end(), shapes.begin(), shapes.end());
    }
    fill_in_defaults(options);
    options.also_rms = options.layer && !has_flags;
    if (options.on_gpu && (options.variation || options.creation || options.cliffs ||
                           options.small_calls || options.reorders || options.fusions)) {
        throw std::invalid_argument(
            "--versus, --creation, --cliffs, --calls, --reorders and --fusions need --engine=cpu");
    }
    return options;
}

}  // namespace bench
