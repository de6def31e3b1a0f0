// Problems with every feature drawn at once. A new feature joins Dice::anything().
#include <iostream>

#include "support/catch.hpp"
#include "support/checks.hpp"
#include "support/dice.hpp"

using namespace test;

namespace {

void check_anything(unsigned seed, int64_t max_elements) {
    CAPTURE(seed);
    Dice dice(seed);
    Problem problem = dice.anything(max_elements);
    dice.fill(problem, seed);
    if (dice.one_in(3)) dice.scatter_nans(problem);
    dice.spoil_masked(problem);
    check_every_implementation(problem);
    if (problem.in_place) check_in_place_changes_nothing(problem);

    // The one exception is a mask whose rows do not start on bytes.
    if (!on_gpu() && problem.forward_desc().workspace_desc().is_zero())
        CHECK(is_vectorized(problem.implementations().front()));
}

}  // namespace

TEST_CASE("Any small problem matches the oracle, in place or not", "[kernels]") {
    check_anything(GENERATE(seeds(0, 600)), 3000);
}

TEST_CASE("So does any problem that threads share", "[kernels][large]") {
    check_anything(GENERATE(seeds(10000, 10080)), 200000);
}

// A change that should keep every bit can compare this output with that of the commit before.
TEST_CASE("Print a digest of each random problem's results", "[.digests]") {
    const unsigned seed = GENERATE(seeds(0, 3000));
    Dice dice(seed);
    Problem problem = dice.anything(seed % 10 == 0 ? 100000 : 3000);
    dice.fill(problem, seed);
    for (const std::string &implementation : problem.implementations()) {
        std::string bytes;
        for (auto &[id, values] : run(problem, implementation)) {
            for (double &value : values) value = std::isnan(value) ? NAN : value;
            bytes.append(reinterpret_cast<char *>(values.data()), values.size() * sizeof(double));
        }
        std::cout << seed << " " << implementation << " " << std::hash<std::string>()(bytes)
                  << "\n";
    }
}
