cmake_minimum_required(VERSION 3.18)
project(cuglass_examples C CUDA)
find_package(cuglass 0.2 REQUIRED)

add_executable(paint paint.c)
target_link_libraries(paint cuglass::cuglass)

add_executable(waves waves.cu)
target_link_libraries(waves cuglass::cuglass)
