# Statically, so that the other commands do not pay for it at start-up.
find_library(NCURSES_LIBRARY NAMES libncursesw.a ncursesw REQUIRED)
find_library(TERMINFO_LIBRARY NAMES libtinfo.a tinfo REQUIRED)
target_link_libraries(core PUBLIC ${NCURSES_LIBRARY} ${TERMINFO_LIBRARY})
