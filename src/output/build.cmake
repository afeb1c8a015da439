# Statically, so that commands which write no JSON do not pay for it at start-up.
find_library(JANSSON_LIBRARY NAMES libjansson.a jansson REQUIRED)
target_link_libraries(core PUBLIC ${JANSSON_LIBRARY})

set_source_files_properties(src/output/page.c PROPERTIES
  OBJECT_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/page.html
  COMPILE_DEFINITIONS EMBED_FOLDER="${PROJECT_SOURCE_DIR}")
