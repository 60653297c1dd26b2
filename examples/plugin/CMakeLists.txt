cmake_minimum_required(VERSION 3.25)
project(mine LANGUAGES CUDA)

find_package(fusebench 0.1 REQUIRED)

add_library(mine MODULE mine.cu)
target_link_libraries(mine PRIVATE fusebench::plugin)
