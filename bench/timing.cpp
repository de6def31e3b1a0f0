#include "timing.hpp"

#include <algorithm>
#include <chrono>

namespace bench {
namespace {

// Contenders take turns, so that a slow spell of the machine falls on all of them.
constexpr int turns = 3;

// A rival's streaming stores empty the cache, and it takes several runs to fill again.
constexpr int warm_up_runs = 8;

// Short runs are timed in groups that last this long, to drown the cost of reading the clock.
constexpr double shortest_sample = 50e-6;

double seconds_for(const Contender &contender, int runs) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < runs; ++i) contender.run();
    return std::chrono::duration<double>(Clock::now() - start).count();
}

void take_turn(const Contender &contender, double budget, std::vector<double> &samples) {
    double once = seconds_for(contender, 1);
    // A run that outlasts the whole turn has flushed every cache by itself.
    if (once > budget) return samples.push_back(once);
    for (int i = 1; i < warm_up_runs && i * once < budget; ++i) once = seconds_for(contender, 1);
    const int runs = 1 + static_cast<int>(shortest_sample / std::max(once, 1e-8));
    for (double spent = 0; spent < budget;) {
        const double seconds = seconds_for(contender, runs);
        samples.push_back(seconds / runs);
        spent += seconds;
    }
}

std::vector<double> medians_of(std::vector<std::vector<double>> samples) {
    std::vector<double> medians;
    for (std::vector<double> &times : samples) {
        std::sort(times.begin(), times.end());
        medians.push_back(times[times.size() / 2]);
    }
    return medians;
}

}  // namespace

std::vector<double> time_in_turns(const std::vector<Contender> &contenders, double budget) {
    std::vector<std::vector<double>> samples(contenders.size());
    for (int turn = 0; turn < turns; ++turn) {
        for (size_t i = 0; i < contenders.size(); ++i) {
            take_turn(contenders[i], budget / turns, samples[i]);
        }
    }
    return medians_of(samples);
}

std::vector<double> time_cold(const std::vector<Contender> &contenders, double budget) {
    constexpr size_t more_than_any_cache = size_t{256} << 20;
    std::vector<char> others(more_than_any_cache);
    const Contender sweep{"", [&] {
                              for (size_t i = 0; i < others.size(); i += 64) ++others[i];
                          }};
    std::vector<std::vector<double>> samples(contenders.size());
    for (double spent = 0; spent < budget * static_cast<double>(contenders.size());) {
        for (size_t i = 0; i < contenders.size(); ++i) {
            // This also brings back the clock's own code.
            spent += seconds_for(sweep, 1);
            samples[i].push_back(seconds_for(contenders[i], 1));
        }
    }
    return medians_of(samples);
}

}  // namespace bench
