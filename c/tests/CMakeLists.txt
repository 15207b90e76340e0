# The tests of the C API, the examples, and the benchmark's C++ case. scripts/c-programs builds them.
cmake_minimum_required(VERSION 3.18)
project(cuglass_tests C CXX CUDA)
find_package(cuglass 0.2 REQUIRED)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
# Warnings in the headers count too, as they do for a user of pkg-config.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
set(CMAKE_BUILD_RPATH "$ORIGIN")
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic;-Werror>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra,-Werror;--Werror=all-warnings>")
add_subdirectory(../examples examples)

link_libraries(cuglass::cuglass)
add_executable(test_cuda cuda.cu)
add_executable(test_exit exit.cpp)
add_executable(test_gl gl.c)
target_link_libraries(test_gl EGL OpenGL)
add_executable(test_misuse misuse.cpp)
add_executable(test_viewer viewer.c)
add_executable(test_vulkan vulkan.c)
target_link_libraries(test_vulkan vulkan)

add_library(from_cpp SHARED ../../benches/frame/from_cpp.cu)
target_link_directories(from_cpp PRIVATE ../../target/host-code)
target_link_libraries(from_cpp frame)
