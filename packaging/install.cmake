# What `make install` puts under the prefix, and so what the package holds.
include(GNUInstallDirs)
install(TARGETS cpctrace)
install(DIRECTORY scripts DESTINATION ${CMAKE_INSTALL_DATADIR}/cpctrace
        FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                         WORLD_READ WORLD_EXECUTE)
install(FILES packaging/completion.bash RENAME cpctrace
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

# The man pages quote the program's --help, so it must run here.
if(NOT CMAKE_CROSSCOMPILING AND NOT CPCTRACE_SANITIZE)
  find_program(LOWDOWN lowdown REQUIRED)
  file(GLOB DOCS CONFIGURE_DEPENDS docs/*.md)
  add_custom_command(
    OUTPUT man/man1/cpctrace.1
    COMMAND ${CMAKE_CURRENT_LIST_DIR}/make-man-pages $<TARGET_FILE:cpctrace> man
    DEPENDS cpctrace ${DOCS} ${CMAKE_CURRENT_LIST_DIR}/make-man-pages
    COMMENT "Writing the man pages")
  add_custom_target(manual ALL DEPENDS man/man1/cpctrace.1)
  install(DIRECTORY ${CMAKE_BINARY_DIR}/man/ DESTINATION ${CMAKE_INSTALL_MANDIR})
endif()
