# Adds the OpenCL engine to the library. Only headers are needed: OpenCL is loaded at run time.
bnorm_add_header_folder(bnorm_opencl_headers "${BNORM_OPENCL_INCLUDE_DIR}/CL")

set(embedded "#pragma once\n\nnamespace bnorm::impl::gpu::embedded {\n")
foreach(file launch.h storage.cl sums.cl summary.cl factors.cl walk.cl normalize.cl moments_merge.cl reorder.cl)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS gpu/kernels/${file})
  file(READ gpu/kernels/${file} text)
  string(MAKE_C_IDENTIFIER ${file} name)
  string(APPEND embedded "constexpr const char *${name} = R\"embedded(#line 1 \"${file}\"\n${text})embedded\";\n")
endforeach()
file(WRITE ${PROJECT_BINARY_DIR}/generated/embedded_kernels.new "${embedded}}\n")
configure_file(${PROJECT_BINARY_DIR}/generated/embedded_kernels.new
               ${PROJECT_BINARY_DIR}/generated/embedded_kernels.hpp COPYONLY)

target_sources(bnorm PRIVATE
  api/ocl_interop.cpp
  gpu/binding.cpp
  gpu/buffer.cpp
  gpu/device.cpp
  gpu/engine.cpp
  gpu/mapping.cpp
  gpu/moments_merge.cpp
  gpu/normalization.cpp
  gpu/opencl.cpp
  gpu/plan.cpp
  gpu/program.cpp
  gpu/reorder.cpp
  gpu/stream.cpp)
target_include_directories(bnorm PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(bnorm PRIVATE $<BUILD_INTERFACE:bnorm_opencl_headers> ${CMAKE_DL_LIBS})
