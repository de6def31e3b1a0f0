# Adds the OpenCL engine to the library. Only headers are needed: OpenCL is loaded at run time.
bnorm_add_header_folder(bnorm_opencl_headers "${BNORM_OPENCL_INCLUDE_DIR}/CL")

file(READ gpu/kernels/program.cl source)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS gpu/kernels/program.cl)
while(source MATCHES "#include \"([a-z_./]+)\"")
  set(file ${CMAKE_MATCH_1})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS gpu/kernels/${file})
  file(READ gpu/kernels/${file} text)
  string(REPLACE "#include \"${file}\"" "#line 1 \"${file}\"\n${text}" source "${source}")
endwhile()
string(SHA1 hash "${source}")
file(WRITE ${PROJECT_BINARY_DIR}/generated/embedded_kernels.new
  "#pragma once\n\nnamespace bnorm::impl::gpu::embedded {\n"
  "constexpr const char *hash = \"${hash}\";\n"
  "constexpr const char *source = R\"embedded(${source})embedded\";\n}\n")
configure_file(${PROJECT_BINARY_DIR}/generated/embedded_kernels.new
               ${PROJECT_BINARY_DIR}/generated/embedded_kernels.hpp COPYONLY)

bnorm_add_sources(gpu COLD
  api/ocl_interop.cpp
  gpu/runtime/buffer.cpp
  gpu/runtime/cache_blob.cpp
  gpu/runtime/compiled.cpp
  gpu/runtime/device.cpp
  gpu/runtime/engine.cpp
  gpu/runtime/opencl.cpp
  gpu/runtime/program.cpp
  gpu/runtime/stream.cpp
  gpu/steps/chain.cpp
  gpu/copy/reorder.cpp
  gpu/norm/binding.cpp
  gpu/norm/channel_driver.cpp
  gpu/norm/fused_steps.cpp
  gpu/norm/lost_variances.cpp
  gpu/norm/mapping.cpp
  gpu/norm/moments_merge.cpp
  gpu/norm/normalization.cpp
  gpu/norm/plan.cpp
  gpu/norm/row_driver.cpp
  gpu/norm/variant.cpp
  gpu/impl_list.cpp)
target_include_directories(bnorm_gpu PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(bnorm_gpu PRIVATE bnorm_opencl_headers)
target_link_libraries(bnorm_api PRIVATE bnorm_opencl_headers)
