# Clang as Zig packs it, with the C and C++ libraries of other systems. `zig` must be on the path, and
# BNORM_ZIG_TARGET is a target such as x86_64-linux-musl or aarch64-macos.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES BNORM_ZIG BNORM_ZIG_TARGET)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${BNORM_ZIG_TARGET})
if(BNORM_ZIG_TARGET MATCHES macos)
  set(CMAKE_SYSTEM_NAME Darwin)
  # CMake insists on this tool, which only an install to another folder would run.
  set(CMAKE_INSTALL_NAME_TOOL install_name_tool)
elseif(BNORM_ZIG_TARGET MATCHES windows)
  set(CMAKE_SYSTEM_NAME Windows)
else()
  set(CMAKE_SYSTEM_NAME Linux)
endif()

find_program(BNORM_ZIG zig REQUIRED)
set(CMAKE_C_COMPILER ${BNORM_ZIG} cc -target ${BNORM_ZIG_TARGET})
set(CMAKE_CXX_COMPILER ${BNORM_ZIG} c++ -target ${BNORM_ZIG_TARGET})
# Unlike Clang, it adds debug information and sanitizers unless it is told not to.
set(CMAKE_C_FLAGS_INIT "-g0 -fno-sanitize=undefined")
set(CMAKE_CXX_FLAGS_INIT "-g0 -fno-sanitize=undefined")
