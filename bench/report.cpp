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

// Prints the geometric mean and the range of the ratios that are not 0.
void summarize(std::FILE *out, const std::string &label, const std::vector<Row> &rows,
               const std::function<double(const Row &)> &ratio_of) {
    std::vector<double> ratios;
    double log_sum = 0;
    for (const Row &row : rows) {
        if (ratio_of(row) == 0) continue;
        ratios.push_back(ratio_of(row));
        log_sum += std::log(ratios.back());
    }
    if (ratios.empty()) return;
    const auto [lowest, highest] = std::minmax_element(ratios.begin(), ratios.end());
    std::fprintf(out, "  %-58s %7.3f  (%zu rows, %.2f to %.2f)\n", label.c_str(),
                 std::exp(log_sum / static_cast<double>(ratios.size())), ratios.size(), *lowest,
                 *highest);
}

double speedup(const Row &row) { return row.onednn_seconds / row.seconds; }

}  // namespace

Report::Report(bool csv, size_t total_rows, const std::string &title, bool on_gpu)
    : csv_(csv), total_rows_(total_rows) {
    std::fprintf(csv ? stderr : stdout, "%s\n\n", title.c_str());
    if (csv) {
        std::puts(
            "shape,layout,type,pass,bytes,bnorm_impl,bnorm_us,stream_us,onednn_impl,onednn_us,"
            "versus_us,scratch_bytes,host_us,operation");
    } else {
        std::printf("%-7s %-16s %-12s %-8s %-9s %-18s %9s %6s %7s %10s%s\n", "row", "shape",
                    "layout", "type", "pass", "bnorm", "us", "GB/s", "/stream",
                    on_gpu ? "host us" : "oneDNN us", on_gpu ? "" : " speedup  oneDNN");
    }
}

void Report::add(const Row &row) {
    rows_.push_back(row);
    const std::string progress = std::to_string(rows_.size()) + "/" + std::to_string(total_rows_);
    if (csv_) {
        std::printf("%s,%s,%s,%s,%.0f,%s,%.3f,%.3f,%s,", row.shape.c_str(), row.layout.c_str(),
                    row.type.c_str(), row.pass.c_str(), row.bytes, row.implementation.c_str(),
                    row.seconds * 1e6, row.stream_seconds * 1e6, row.onednn_implementation.c_str());
        for (const double seconds : {row.onednn_seconds, row.varied_seconds}) {
            if (seconds > 0) std::printf("%.3f", seconds * 1e6);
            std::printf(",");
        }
        std::printf("%.0f,", row.scratch_bytes);
        if (row.host_seconds > 0) std::printf("%.3f", row.host_seconds * 1e6);
        std::printf(",%s", row.operation.c_str());
    } else {
        std::printf("%-7s %-16s %-12s %-8s %-9s %-18s %9.2f %6.1f %7.2f", progress.c_str(),
                    row.shape.c_str(), row.layout.c_str(), row.type.c_str(), row.pass.c_str(),
                    row.implementation.c_str(), row.seconds * 1e6, row.bytes / row.seconds / 1e9,
                    row.seconds / row.stream_seconds);
        if (row.host_seconds > 0) std::printf(" %10.2f", row.host_seconds * 1e6);
        if (has_onednn(row)) {
            std::printf(" %10.2f %6.2fx  %s", row.onednn_seconds * 1e6,
                        row.onednn_seconds / row.seconds, row.onednn_implementation.c_str());
        }
        if (row.varied_seconds > 0) std::printf("  versus: %.2f", row.varied_seconds / row.seconds);
    }
    std::puts("");
    std::fflush(stdout);
    if (isatty(STDOUT_FILENO) == 0 && isatty(STDERR_FILENO) != 0) {
        std::fprintf(stderr, "%s\r", progress.c_str());
    }
}

void Report::finish() const {
    std::FILE *out = csv_ ? stderr : stdout;
    std::fprintf(out, "\nGeometric means:\n");
    summarize(out, "speedup over oneDNN, on all rows that it runs", rows_, speedup);
    summarize(out, "  without those on its reference code", rows_,
              [](const Row &row) { return onednn_uses(row, "ref") ? 0 : speedup(row); });
    summarize(out, "  on its JIT, from 4096 elements up", rows_, [](const Row &row) {
        return onednn_uses(row, "jit") && row.elements >= tiny_elements ? speedup(row) : 0;
    });
    summarize(out, "  below 4096 elements", rows_,
              [](const Row &row) { return row.elements < tiny_elements ? speedup(row) : 0; });
    summarize(out, "time over the stream loop's", rows_,
              [](const Row &row) { return row.seconds / row.stream_seconds; });
    const char *const passes[] = {"inference", "training", "backward"};
    for (const std::string pass : passes) {
        summarize(out, "  " + pass + ", on tensors up to 50 MB, from 4096 elements", rows_,
                  [&](const Row &row) {
                      const bool counts = row.pass == pass && row.tensor_bytes <= 50e6 &&
                                          row.elements >= tiny_elements;
                      return counts ? row.seconds / row.stream_seconds : 0;
                  });
        summarize(out, "  " + pass + ", on tensors over 50 MB", rows_, [&](const Row &row) {
            return row.pass == pass && row.tensor_bytes > 50e6 ? row.seconds / row.stream_seconds
                                                               : 0;
        });
    }
    for (const std::string pass : passes) {
        summarize(out, "time with the change of --versus over without, " + pass, rows_,
                  [&](const Row &row) {
                      return row.pass == pass ? row.varied_seconds / row.seconds : 0;
                  });
    }
    summarize(out, "scratch in % of a tensor over 10 MB, where there is any", rows_,
              [](const Row &row) {
                  return row.tensor_bytes > 10e6 ? 100 * row.scratch_bytes / row.tensor_bytes : 0;
              });

    const auto compared =
        static_cast<size_t>(std::count_if(rows_.begin(), rows_.end(), has_onednn));
    if (compared > 0 && compared < rows_.size()) {
        std::fprintf(out, "oneDNN did not run %zu of the %zu rows.\n", rows_.size() - compared,
                     rows_.size());
    }
}

}  // namespace bench
