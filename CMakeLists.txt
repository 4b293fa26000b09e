cmake_minimum_required(VERSION 3.18)
project(fabtap VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Passive traffic analysis for AI training fabrics")

option(FABTAP_TESTS "Build the tests" ON)
option(FABTAP_WERROR "Treat warnings as errors" OFF)
set(FABTAP_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
# Fused multiply-adds round differently from one processor to the next, and results must not.
add_compile_options(-Wall -Wextra -Wconversion -Wshadow -ffp-contract=off)
if(FABTAP_WERROR)
  add_compile_options(-Werror)
endif()
if(FABTAP_SANITIZE)
  add_compile_options(-fsanitize=${FABTAP_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FABTAP_SANITIZE})
  add_compile_definitions(FABTAP_SANITIZED)
endif()

include(cmake/Dependencies.cmake)
add_subdirectory(lib)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(fabtap ${cli_sources})
target_link_libraries(fabtap PRIVATE fabtap_static)
include(cmake/Mpi.cmake)
add_subdirectory(shaper)

include(cmake/Install.cmake)

if(FABTAP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
