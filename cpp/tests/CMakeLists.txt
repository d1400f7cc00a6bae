# The core without Python, on the system's BLAS and LAPACK.
find_package(LAPACK REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(fastelm_tests ${test_sources})
target_link_libraries(fastelm_tests PRIVATE fastelm::fastelm fastelm_options)
# One unoptimised translation unit compiles fastest, and the time is all spent in the core.
set_target_properties(fastelm_tests PROPERTIES UNITY_BUILD ON)
target_compile_options(fastelm_tests PRIVATE -O0)

add_test(NAME core COMMAND fastelm_tests)
