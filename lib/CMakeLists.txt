# libfabtap, shared and static, from one set of objects. Every folder here is a layer.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(fabtap_objects OBJECT ${sources})
target_include_directories(fabtap_objects PRIVATE ${PROJECT_SOURCE_DIR}/include . ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(fabtap_objects PRIVATE FT_VERSION="${PROJECT_VERSION}")
target_link_libraries(fabtap_objects PRIVATE ${FABTAP_LIBRARIES})

# A folder that builds more than its C files says how in rules.cmake.
file(GLOB_RECURSE folder_rules CONFIGURE_DEPENDS rules.cmake)
foreach(rules ${folder_rules})
  include(${rules})
endforeach()

add_library(fabtap_shared SHARED $<TARGET_OBJECTS:fabtap_objects>)
add_library(fabtap_static STATIC $<TARGET_OBJECTS:fabtap_objects>)
foreach(library fabtap_shared fabtap_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME fabtap)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE ${FABTAP_LIBRARIES})
endforeach()
set_target_properties(fabtap_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/fabtap.map)
target_link_options(fabtap_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/fabtap.map
                    LINKER:--as-needed)
