# One folder for each stage of the analysis.
file(GLOB stages CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*/*.c)
target_sources(fabtap_objects PRIVATE ${stages})
