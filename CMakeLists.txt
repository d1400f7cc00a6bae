cmake_minimum_required(VERSION 3.21...4.0)
project(fastelm LANGUAGES CXX)

option(FASTELM_PYTHON "Build the Python extensions as well as the library" ON)
option(FASTELM_TESTS "Build the C++ tests, which need a system BLAS and LAPACK" OFF)
option(FASTELM_OPENMP "Use OpenMP where the compiler has it" ON)
option(FASTELM_WERROR "Treat compiler warnings as errors" OFF)
option(FASTELM_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR
          "The kernels use GCC/Clang vector extensions, which MSVC lacks. Install Visual Studio's "
          "\"C++ Clang tools for Windows\", and configure a new build folder with `-T ClangCL`. "
          "The Visual Studio generator ignores CXX; with `-G Ninja`, set CXX=clang-cl instead.")
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()

add_library(fastelm_options INTERFACE)
target_include_directories(fastelm_options INTERFACE cpp)
target_compile_options(fastelm_options INTERFACE $<IF:$<BOOL:${MSVC}>,/W4,-Wall> -Wextra -Wshadow
                                                 $<$<BOOL:${FASTELM_WERROR}>:-Werror>)
if(FASTELM_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  # The bindings are slow to optimise with the checks in them, and would gain nothing by it.
  set(optimisation $<IF:$<STREQUAL:$<TARGET_PROPERTY:NAME>,_core>,-O0,-O1>)
  target_compile_options(fastelm_options INTERFACE ${sanitizers} ${optimisation} -g1)
  target_link_options(fastelm_options INTERFACE ${sanitizers})
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/fastelm/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/cpp/fastelm/simd/") # compiled once per instruction set
add_library(fastelm_core STATIC ${core_sources})
# A program that uses the library gets its headers, but not our warnings.
target_link_libraries(fastelm_core PRIVATE $<BUILD_INTERFACE:fastelm_options>)
target_include_directories(fastelm_core INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp>)
target_compile_features(fastelm_core INTERFACE cxx_std_20)
include(cmake/kernels.cmake)

if(FASTELM_OPENMP)
  include(cmake/openmp.cmake)
endif()

if(FASTELM_TESTS OR NOT FASTELM_PYTHON)
  # The library builds and installs without them. Only a program that links it here needs them.
  find_package(LAPACK)
  find_package(Threads)
endif()
if(NOT SKBUILD) # a wheel holds no headers or libraries
  include(cmake/package.cmake)
endif()

if(FASTELM_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()

if(FASTELM_PYTHON)
  enable_language(C)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)

  file(GLOB binding_sources CONFIGURE_DEPENDS src/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE fastelm_core fastelm_options)
  # Each translation unit compiles most of pybind11 again, so several files share one.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 4)
  # The bindings hold no arithmetic, and optimising them fully takes a third of pip's build.
  target_compile_options(_core PRIVATE $<$<BOOL:${SKBUILD}>:-O1>)

  add_custom_command(
    OUTPUT _blas.c
    COMMAND Python::Interpreter -m cython -3 "${PROJECT_SOURCE_DIR}/src/_blas.pyx" -o _blas.c
    DEPENDS src/_blas.pyx
    VERBATIM)
  python_add_library(_blas MODULE WITH_SOABI "${PROJECT_BINARY_DIR}/_blas.c")

  install(TARGETS _core _blas DESTINATION fastelm)
endif()
