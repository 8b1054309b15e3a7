# Run by cpack on the staged files: where Debian's policy differs from a plain installation.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
execute_process(COMMAND gzip -9n ${share}/man/man1/tracegloss.1 COMMAND_ERROR_IS_FATAL ANY)

set(doc ${share}/doc/tracegloss)
file(READ ${doc}/LICENSE license)
file(READ ${doc}/NOTICE notice)
file(WRITE ${doc}/copyright "${license}\n${notice}")
file(REMOVE ${doc}/LICENSE ${doc}/NOTICE ${doc}/LGPL-2)
