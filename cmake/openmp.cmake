# Links the core to OpenMP, or says that the compiler lacks it.

# Apple's compiler knows OpenMP but ships no runtime, and Homebrew keeps its own off every path.
if(APPLE AND NOT DEFINED OpenMP_ROOT AND NOT DEFINED ENV{OpenMP_ROOT})
  execute_process(COMMAND brew --prefix libomp OUTPUT_VARIABLE OpenMP_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
find_package(OpenMP COMPONENTS CXX)

if(OpenMP_CXX_FOUND)
  target_link_libraries(fastelm_core PRIVATE OpenMP::OpenMP_CXX)
else()
  string(CONCAT no_openmp
         "fastelm was built without OpenMP, which the compiler lacks, so each fit takes one core. "
         "Install it (on macOS `brew install libomp`; for Clang on Linux, libomp-dev) and build "
         "again. To do without it and without this warning, build with CMAKE_ARGS=-DFASTELM_OPENMP=OFF")
  message(WARNING "${no_openmp}")
  if(FASTELM_PYTHON)
    # pip hides the output of a build that succeeds, so `import fastelm` repeats the warning.
    file(WRITE "${PROJECT_BINARY_DIR}/build_warning.txt" "${no_openmp}")
    install(FILES "${PROJECT_BINARY_DIR}/build_warning.txt" DESTINATION fastelm)
  endif()
endif()
