# Builds the files of datasets/presets into the library, as rows of FT_PRESETS.

file(GLOB presets CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/datasets/presets/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${presets})
set(rows "")
foreach(preset ${presets})
  get_filename_component(name ${preset} NAME_WLE)
  file(READ ${preset} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped ${hex})
  string(APPEND rows "{\"${name}\", \"${escaped}\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/presets.inc CONTENT "${rows}")
