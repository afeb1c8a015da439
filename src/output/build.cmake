# Statically, so that commands which write no JSON do not pay for it at start-up.
find_library(JANSSON_LIBRARY NAMES libjansson.a jansson REQUIRED)
target_link_libraries(core PUBLIC ${JANSSON_LIBRARY})
