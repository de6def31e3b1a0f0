// Buffers that fault when they are overrun.
#pragma once

#include <cstddef>
#include <memory>

namespace test {

// The buffer lies between two inaccessible pages, and touches one of them. `mapping` owns it.
void *map_between_guards(size_t size, std::shared_ptr<void> &mapping);

}  // namespace test
