# What `cmake --install` puts where. No installed file names the prefix, so the tree can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
include(${CMAKE_CURRENT_LIST_DIR}/Manual.cmake)

install(TARGETS fabtap fabtap-shaper)
set_target_properties(fabtap_shared PROPERTIES EXPORT_NAME fabtap)
install(TARGETS fabtap_shared EXPORT fabtap INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/fabtap TYPE INCLUDE)

# The shared library brings its own dependencies and the headers name none, so the targets are the whole package file.
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fabtap)
install(EXPORT fabtap NAMESPACE fabtap:: FILE fabtapConfig.cmake DESTINATION ${cmake_folder})
write_basic_package_version_file(fabtapConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/fabtapConfigVersion.cmake DESTINATION ${cmake_folder})

file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix "${pc_to_prefix}")
file(RELATIVE_PATH pc_libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH pc_datadir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_DATADIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/fabtap.pc.in fabtap.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/fabtap.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(DIRECTORY ${FABTAP_MANUAL}/man1 TYPE MAN)
install(FILES ${FABTAP_MANUAL}/bash/fabtap DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${FABTAP_MANUAL}/zsh/_fabtap DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(DIRECTORY schemas monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/fabtap)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(FILES datasets/real/ddp4-phases.pcap.zst DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
install(CODE "set(docdir [[${CMAKE_INSTALL_DOCDIR}]])
              set(includedir [[${CMAKE_INSTALL_INCLUDEDIR}]])
              set(datadir [[${CMAKE_INSTALL_DATADIR}]])
              include([[${CMAKE_CURRENT_LIST_DIR}/Relink.cmake]])")

include(${CMAKE_CURRENT_LIST_DIR}/Package.cmake)
