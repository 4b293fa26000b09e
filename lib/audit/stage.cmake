# One file for each check.
file(GLOB checks CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/checks/*.c)
target_sources(fabtap_objects PRIVATE ${checks})
