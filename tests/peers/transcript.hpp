// What a library did when questions.cpp and results.cpp ran on it.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace peers {

// Statuses, sizes and other answers that must agree exactly, by question.
using Answers = std::map<std::string, std::vector<long long>>;

// Output tensors in logical order, by problem and argument. Unsupported problems are left out.
using Results = std::map<std::string, std::vector<float>>;

Answers bnorm_answers();
Answers dnnl_answers();
Results bnorm_results();
Results dnnl_results();

}  // namespace peers
