#include "report.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>

namespace bench {
namespace {

// Below this size a row times the cost of a call, not a kernel.
constexpr double tiny_elements = 4096;

bool has_onednn(const Row &row) { return !row.onednn_implementation.empty(); }

bool onednn_uses(const Row &row, const char *kind) {
    return row.onednn_implementation.find(kind) != std::string::npos;
}

void print_speedup(std::FILE *out, const char *label, const std::vector<Row> &rows,
                   const std::function<bool(const Row &)> &counts) {
    std::vector<double> ratios;
    double log_sum = 0;
    for (const Row &row : rows) {
        if (!has_onednn(row) || !counts(row)) continue;
        ratios.push_back(row.onednn_seconds / row.seconds);
        log_sum += std::log(ratios.back());
    }
    if (ratios.empty()) return;
    std::fprintf(out, "  %-46s %6.2fx  (%zu rows, lowest %.2fx)\n", label,
                 std::exp(log_sum / static_cast<double>(ratios.size())), ratios.size(),
                 *std::min_element(ratios.begin(), ratios.end()));
}

}  // namespace

Report::Report(bool csv, size_t total_rows, const std::string &title)
    : csv_(csv), total_rows_(total_rows) {
    std::fprintf(csv ? stderr : stdout, "%s\n\n", title.c_str());
    if (csv) {
        std::puts(
            "shape,layout,type,pass,bytes,bnorm_impl,bnorm_us,stream_us,onednn_impl,onednn_us");
    } else {
        std::printf("%-7s %-16s %-7s %-4s %-9s %-18s %9s %6s %7s %10s %7s  %s\n", "row", "shape",
                    "layout", "type", "pass", "bnorm", "us", "GB/s", "/stream", "oneDNN us",
                    "speedup", "oneDNN");
    }
}

void Report::add(const Row &row) {
    rows_.push_back(row);
    const std::string progress = std::to_string(rows_.size()) + "/" + std::to_string(total_rows_);
    if (csv_) {
        std::printf("%s,%s,%s,%s,%.0f,%s,%.3f,%.3f,%s,", row.shape.c_str(), row.layout.c_str(),
                    row.type.c_str(), row.pass.c_str(), row.bytes, row.implementation.c_str(),
                    row.seconds * 1e6, row.stream_seconds * 1e6, row.onednn_implementation.c_str());
        if (has_onednn(row)) std::printf("%.3f", row.onednn_seconds * 1e6);
    } else {
        std::printf("%-7s %-16s %-7s %-4s %-9s %-18s %9.2f %6.1f %7.2f", progress.c_str(),
                    row.shape.c_str(), row.layout.c_str(), row.type.c_str(), row.pass.c_str(),
                    row.implementation.c_str(), row.seconds * 1e6, row.bytes / row.seconds / 1e9,
                    row.seconds / row.stream_seconds);
        if (has_onednn(row)) {
            std::printf(" %10.2f %6.2fx  %s", row.onednn_seconds * 1e6,
                        row.onednn_seconds / row.seconds, row.onednn_implementation.c_str());
        }
    }
    std::puts("");
    std::fflush(stdout);
    if (isatty(STDOUT_FILENO) == 0 && isatty(STDERR_FILENO) != 0) {
        std::fprintf(stderr, "%s\r", progress.c_str());
    }
}

void Report::finish() const {
    std::FILE *out = csv_ ? stderr : stdout;
    double log_sum = 0;
    for (const Row &row : rows_) log_sum += std::log(row.seconds / row.stream_seconds);
    std::fprintf(out, "\nbnorm's time over the stream loop's, geometric mean: %.2f\n",
                 std::exp(log_sum / static_cast<double>(rows_.size())));

    const auto compared =
        static_cast<size_t>(std::count_if(rows_.begin(), rows_.end(), has_onednn));
    if (compared > 0) std::fprintf(out, "Speedup over oneDNN, geometric means:\n");
    print_speedup(out, "all rows that oneDNN runs", rows_, [](const Row &) { return true; });
    print_speedup(out, "without those on oneDNN's reference code", rows_,
                  [](const Row &row) { return !onednn_uses(row, "ref"); });
    print_speedup(out, "on oneDNN's JIT, from 4096 elements up", rows_, [](const Row &row) {
        return onednn_uses(row, "jit") && row.elements >= tiny_elements;
    });
    if (compared > 0 && compared < rows_.size()) {
        std::fprintf(out, "oneDNN did not run %zu of the %zu rows.\n", rows_.size() - compared,
                     rows_.size());
    }
}

}  // namespace bench
