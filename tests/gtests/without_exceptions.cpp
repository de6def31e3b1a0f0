// Without exceptions, a failure can be allowed, and otherwise it prints its reason and aborts.
#include <bnorm_graph.hpp>
#include <bnorm_threadpool.hpp>

#include <csignal>
#include <cstdio>
#include <cstdlib>

int main() {
    using bnorm::memory;
    std::signal(SIGABRT, [](int /*signal*/) { std::_Exit(0); });
    const memory::desc allowed({-1}, memory::data_type::f32, memory::format_tag::x, true);
    if (!allowed) std::fputs("an empty descriptor\n", stderr);
    const memory::desc fatal({-1}, memory::data_type::f32, memory::format_tag::x);
    return 1;
}
