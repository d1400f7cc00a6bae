# A project of its own, which uses an installed fastelm. docs/backend.md gives the commands.
cmake_minimum_required(VERSION 3.21)
project(fastelm_example LANGUAGES CXX)

find_package(fastelm REQUIRED)

add_executable(fit_and_sweep fit_and_sweep.cpp)
target_link_libraries(fit_and_sweep PRIVATE fastelm::fastelm)
