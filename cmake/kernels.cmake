# Compiles the SIMD kernels once per instruction set and adds them to fastelm_core, which chooses
# among them at run time. No other file is built with these flags.
include(CheckCXXSourceCompiles)

function(fastelm_add_kernels level)
  set(target fastelm_kernels_${level})
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cpp/fastelm/simd/*.cpp)
  add_library(${target} OBJECT ${sources})
  target_link_libraries(${target} PRIVATE fastelm_options)
  target_compile_definitions(${target} PRIVATE FASTELM_CATALOGUE=${level})
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)

  # The formulas say where to fuse a multiply and an add.
  set(flags -ffp-contract=off -fno-math-errno ${ARGN})
  if(MSVC)  # clang-cl
    list(TRANSFORM flags PREPEND /clang:)
  endif()
  target_compile_options(${target} PRIVATE ${flags})
  target_sources(fastelm_core PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

if(FASTELM_SANITIZE)
  # These loops keep their sums in registers only if they are optimised, and if the scopes of those
  # sums are not watched. The sanitized tests would otherwise spend most of their time here.
  set_source_files_properties(
    cpp/fastelm/simd/band_kernels.cpp cpp/fastelm/simd/gram_kernels.cpp
    cpp/fastelm/simd/strip_kernels.cpp
    PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize-address-use-after-scope")
endif()

# Ask the compiler: CMAKE_SYSTEM_PROCESSOR names the host when macOS builds for the other CPU.
check_cxx_source_compiles("int main() { return __x86_64__; }" FASTELM_X86_64)

fastelm_add_kernels(baseline)
if(FASTELM_X86_64)
  fastelm_add_kernels(avx2 -mavx2 -mfma)
  fastelm_add_kernels(avx512 -mavx512f -mavx512dq -mfma)
endif()
