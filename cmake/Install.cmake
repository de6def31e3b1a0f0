# Installs the library, its headers, and a package for find_package(bnorm).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/bnorm)
get_target_property(library_type bnorm TYPE)

install(TARGETS bnorm EXPORT bnorm-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT bnorm-targets NAMESPACE bnorm:: DESTINATION ${package_dir})

configure_file(cmake/bnorm-config.cmake.in bnorm-config.cmake @ONLY)
write_basic_package_version_file(bnorm-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/bnorm-config.cmake ${PROJECT_BINARY_DIR}/bnorm-config-version.cmake
        DESTINATION ${package_dir})
