# fabtap-shaper, the only program here that sends. It shares fabtap's option table and its reading of a SPEC.

file(GLOB parts CONFIGURE_DEPENDS *.c)
list(FILTER parts EXCLUDE REGEX "/(main|options)\\.c$")
add_library(shaper_parts STATIC ${parts})
target_include_directories(shaper_parts PUBLIC ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(shaper_parts PUBLIC fabtap_static PkgConfig::JANSSON Threads::Threads m)

add_executable(fabtap-shaper main.c options.c ../cli/args.c ../cli/help.c ../cli/output.c ../cli/table.c)
target_link_libraries(fabtap-shaper PRIVATE shaper_parts)
target_link_options(fabtap-shaper PRIVATE LINKER:--as-needed)
set_target_properties(fabtap-shaper PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
