// Keeps OpenMP usable in the child of a fork.
//
// GNU's runtime gives each thread a team of its own. A fork copies only the calling thread, which
// in the child would wait for its team forever. So there a new thread, the deputy, starts the
// parallel regions in its place. The parent is not touched.
#pragma once

namespace bnorm::impl::cpu {

class Deputy;

// Null unless the calling thread came through a fork. Fails if its deputy cannot be started.
Deputy *deputy_of_this_thread();

// Returns when the deputy has made the call.
void delegate(Deputy &to, void (*call)(const void *context), const void *context);

}  // namespace bnorm::impl::cpu
