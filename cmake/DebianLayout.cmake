# CPack runs this on the staged files, to put them as Debian wants them.

if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()
set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)

# Debian's zsh searches site-functions only under /usr/local.
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)

file(GLOB pages ${share}/man/man1/*.1)
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC) # which follows SOURCE_DATE_EPOCH
file(WRITE ${share}/doc/fabtap/changelog "fabtap (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium

  * Built from the source of version ${CPACK_PACKAGE_VERSION}.

 -- ${CPACK_PACKAGE_CONTACT}  ${date}
")
file(CHMOD ${share}/doc/fabtap/changelog PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
execute_process(COMMAND gzip -9n ${share}/doc/fabtap/changelog COMMAND_ERROR_IS_FATAL ANY)

file(READ ${share}/doc/fabtap/LICENSE licence)
file(WRITE ${share}/doc/fabtap/copyright "The source of fabtap is under the licence below. These binaries link FFTW and nDPI,
and so fall under version 3 of the GNU General Public License, which is in
/usr/share/common-licenses/GPL-3.

${licence}")
file(CHMOD ${share}/doc/fabtap/copyright PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
