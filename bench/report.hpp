// Prints results as they come, and their geometric means at the end.
#pragma once

#include <string>
#include <vector>

namespace bench {

struct Row {
    std::string shape;
    std::string layout;
    std::string type;
    std::string pass;
    std::string operation;  // The kind of normalization, unless it has unusual flags or a post-op.
    double elements = 0;
    double bytes = 0;  // Of each input and the output, once.
    double tensor_bytes = 0;
    double scratch_bytes = 0;
    std::string implementation;
    double seconds = 0;
    double stream_seconds = 0;
    std::string onednn_implementation;  // Empty if oneDNN did not run.
    double onednn_seconds = 0;
    double host_seconds = 0;    // That the call takes to enqueue, on a GPU.
    double varied_seconds = 0;  // For --versus.
};

// CSV has stdout to itself; progress and the summary then go to stderr.
class Report {
public:
    Report(bool csv, size_t total_rows, const std::string &title, bool on_gpu = false);

    void add(const Row &row);
    void finish() const;

private:
    bool csv_;
    size_t total_rows_;
    std::vector<Row> rows_;
};

}  // namespace bench
