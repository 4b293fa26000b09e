# Every C file in unit/ and property/ is a cmocka program, and every test_*.py is a unittest module.

find_package(Python3 COMPONENTS Interpreter QUIET)
if(NOT Python3_FOUND)
  message(FATAL_ERROR "The tests need Python. On Debian or Ubuntu: apt install python3. Or pass -DFABTAP_TESTS=OFF")
endif()

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC shaper_parts fabtap_static PkgConfig::CMOCKA ${FABTAP_LIBRARIES})

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/*.c property/*.c)
foreach(source ${programs})
  string(REGEX REPLACE "/test_(.*)\\.c$" "_\\1" name ${source})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# Debian's python3-jsonschema serves only Debian's own Python, which need not be the first on PATH.
find_program(FABTAP_SCHEMA_PYTHON python3 HINTS /usr/bin DOC "A Python that has the jsonschema module")

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(source ${modules})
  string(REGEX REPLACE "/test_(.*)\\.py$" "_\\1" name ${source})
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR}/${source} DIRECTORY)
  get_filename_component(module ${source} NAME_WE)
  set(python Python3::Interpreter)
  if(source MATCHES "^schemas/")
    set(python ${FABTAP_SCHEMA_PYTHON})
  endif()
  add_test(NAME ${name} COMMAND ${python} -B -m unittest ${module} WORKING_DIRECTORY ${folder})
  set_tests_properties(${name} PROPERTIES
                       ENVIRONMENT "FABTAP=$<TARGET_FILE:fabtap>;PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/cli")
endforeach()

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/CMakeLists.txt)
  add_subdirectory(fuzz)
endif()
add_subdirectory(bench)

# Built here so that it meets the warnings and the linter. install/check.py builds it as a user would, and runs it.
add_executable(model_size ${PROJECT_SOURCE_DIR}/examples/model_size.c)
target_link_libraries(model_size PRIVATE fabtap_shared)
