// Checks that a call fails, and how.
#pragma once

#include <bnorm.hpp>

#include <initializer_list>
#include <string>

#include "catch.hpp"

namespace test {

// For C calls. The message must mention each of `words`.
inline void check_refusal(bnorm_status_t actual, bnorm_status_t status,
                          std::initializer_list<const char *> words) {
    const std::string message = bnorm_get_last_error();
    INFO(message);
    CHECK(actual == status);
    for (const char *word : words) {
        INFO("should mention: " << word);
        CHECK(message.find(word) != std::string::npos);
    }
}

// For C++ calls.
template <class Attempt>
void check_throws(const Attempt &attempt, bnorm_status_t status,
                  std::initializer_list<const char *> words) {
    try {
        attempt();
        FAIL_CHECK("nothing was thrown; expected " << *words.begin());
    } catch (const bnorm::error &error) {
        CHECK(std::string(error.what()) == bnorm_get_last_error());
        check_refusal(error.status, status, words);
    }
}

template <class Attempt>
void check_invalid(const Attempt &attempt, std::initializer_list<const char *> words) {
    check_throws(attempt, bnorm_invalid_arguments, words);
}

template <class Attempt>
void check_unimplemented(const Attempt &attempt, std::initializer_list<const char *> words) {
    check_throws(attempt, bnorm_unimplemented, words);
}

}  // namespace test
