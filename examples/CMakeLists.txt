# A project of its own, which builds against the installed library.
cmake_minimum_required(VERSION 3.18)
project(model_size LANGUAGES C)

find_package(fabtap 0.1 REQUIRED)
add_executable(model_size model_size.c)
target_link_libraries(model_size PRIVATE fabtap::fabtap)
