# Defines an interface target that offers one folder of headers. It goes through a copy, so that a
# cross build sees nothing else of the place where the folder was found.
function(bnorm_add_header_folder target folder)
  set(root "${PROJECT_BINARY_DIR}/${target}_copy")
  file(COPY "${folder}" DESTINATION "${root}" NO_SOURCE_PERMISSIONS FILES_MATCHING REGEX "\\.h(pp)?$")
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE "${root}")
endfunction()
