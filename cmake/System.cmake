# What the library needs from each system and its linker.
if(WIN32)
  set(sources windows.cpp)
elseif(APPLE)
  set(sources posix.cpp macos.cpp)
else()
  set(sources posix.cpp linux.cpp linux_cores.cpp)
endif()
list(TRANSFORM sources PREPEND common/system/)
bnorm_add_sources(system COLD ${sources})
target_link_libraries(bnorm PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(bnorm_system PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

if(WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC spills AVX registers with aligned moves, to a stack that it cannot align on Windows.
  target_compile_options(bnorm_internal INTERFACE -Wa,-muse-unaligned-vector-move)
endif()

if(NOT BUILD_SHARED_LIBS)
  # A Python module exports nothing of its copy, which must not meet another one in the process.
  target_compile_definitions(bnorm PRIVATE $<$<BOOL:${BNORM_PYTHON}>:BNORM_API=>)
elseif(WIN32)
  target_compile_definitions(bnorm PRIVATE BNORM_DLL_EXPORTS)
elseif(NOT APPLE)
  # Hidden visibility does not cover instances of the standard library's templates.
  target_link_options(bnorm PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  # Unloading would take the code from under idle threads.
  target_link_options(bnorm PRIVATE -Wl,-z,nodelete)
endif()
