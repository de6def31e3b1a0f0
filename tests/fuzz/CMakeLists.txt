# Only the asan preset can build these. Every build has the targets, for clang-tidy.
function(add_fuzzer name library)
  add_executable(bnorm_fuzz_${name} EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(bnorm_fuzz_${name} PRIVATE ${library})
  target_link_options(bnorm_fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

add_fuzzer(api "bnorm::bnorm;bnorm_internal" api.cpp graphs.cpp primitives.cpp)
if(TARGET bnorm_bench_shapes)
  add_fuzzer(shapes bnorm_bench_shapes shapes.cpp)
endif()
