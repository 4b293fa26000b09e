# Man pages and completions, which a program of the build writes from the option table into manual/.

file(GLOB manual_sources CONFIGURE_DEPENDS cli/manual/*.c)
add_executable(fabtap_manual ${manual_sources} cli/table.c)
target_link_libraries(fabtap_manual PRIVATE fabtap_static PkgConfig::JANSSON)

set(FABTAP_MANUAL ${PROJECT_BINARY_DIR}/manual)
add_custom_command(OUTPUT ${FABTAP_MANUAL}/zsh/_fabtap
  COMMAND ${CMAKE_COMMAND} -E rm -rf man1 # a page may be of a command that is gone
  COMMAND ${CMAKE_COMMAND} -E make_directory man1 bash zsh
  COMMAND fabtap_manual ${PROJECT_SOURCE_DIR}/cli/manual
  DEPENDS fabtap_manual cli/manual/fabtap.bash cli/manual/fabtap.zsh
  WORKING_DIRECTORY ${FABTAP_MANUAL}
  COMMENT "Writing man pages and completions" VERBATIM)
file(MAKE_DIRECTORY ${FABTAP_MANUAL})
add_custom_target(manual ALL DEPENDS ${FABTAP_MANUAL}/zsh/_fabtap)
