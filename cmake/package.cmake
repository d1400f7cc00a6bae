# The library for C++ programs, and the package that `find_package(fastelm)` finds.
#
#   fastelm::fastelm   the core on the system's BLAS and LAPACK
#   fastelm::core      the core alone, for a program that calls `blas::bind` itself
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Naming each routine, where Python looks them up, lets the linker check that all of them exist.
set(blas_source "${PROJECT_SOURCE_DIR}/cpp/fastelm/linalg/blas.cpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${blas_source}")
file(READ "${blas_source}" blas_text)
string(REGEX MATCHALL "[ ,][sd][a-z0-9]+\\(\"[sd][a-z0-9]+\"\\)" routines "${blas_text}")
list(TRANSFORM routines REPLACE ".*\"(.*)\".*" "\\1")
foreach(routine IN LISTS routines)
  string(APPEND routine_declarations "void ${routine}_();\n")
  string(APPEND routine_entries "{\"${routine}\", ${routine}_}, ")
endforeach()
configure_file(cmake/system_blas.cpp.in system_blas.cpp @ONLY)

# Nothing refers to this object, so from inside an archive the linker would leave it out.
add_library(fastelm_system_blas OBJECT "${PROJECT_BINARY_DIR}/system_blas.cpp")
target_link_libraries(fastelm_system_blas PRIVATE $<BUILD_INTERFACE:fastelm_options>)

add_library(fastelm INTERFACE)
target_link_libraries(fastelm INTERFACE $<TARGET_OBJECTS:$<TARGET_NAME:fastelm_system_blas>>
                                        fastelm_core LAPACK::LAPACK Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(fastelm fastelm_system_blas)
add_library(fastelm::fastelm ALIAS fastelm)
add_library(fastelm::core ALIAS fastelm_core)
set_target_properties(fastelm_core PROPERTIES EXPORT_NAME core)
set_target_properties(fastelm_system_blas PROPERTIES EXPORT_NAME system_blas)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fastelm)
install(TARGETS fastelm fastelm_core fastelm_system_blas EXPORT fastelm
        OBJECTS DESTINATION ${CMAKE_INSTALL_LIBDIR}/fastelm
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/fastelm TYPE INCLUDE FILES_MATCHING PATTERN "*.hpp")
install(EXPORT fastelm NAMESPACE fastelm:: FILE fastelm-targets.cmake DESTINATION ${package_folder})

file(READ python/fastelm/_runtime/version.py version_text)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_text}")
write_basic_package_version_file(fastelm-config-version.cmake VERSION ${version}
                                 COMPATIBILITY SameMinorVersion)
configure_file(cmake/fastelm-config.cmake.in fastelm-config.cmake @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/fastelm-config.cmake"
              "${PROJECT_BINARY_DIR}/fastelm-config-version.cmake" DESTINATION ${package_folder})
