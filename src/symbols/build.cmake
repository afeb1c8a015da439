# The demangler is linked statically, and libelf loads zlib anyway: neither adds to start-up.
find_library(IBERTY_LIBRARY libiberty.a REQUIRED)
find_library(ZLIB_LIBRARY z REQUIRED)
target_link_libraries(core PUBLIC ${IBERTY_LIBRARY} ${ZLIB_LIBRARY})

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_library(ZYDIS_LIBRARY Zydis REQUIRED)
  target_link_libraries(core PUBLIC ${ZYDIS_LIBRARY})
endif()

# Capstone is loaded only when something is disassembled, so only its headers are needed here, and
# they are the same for every architecture.
find_path(CAPSTONE_HEADERS capstone.h PATH_SUFFIXES capstone NO_CMAKE_FIND_ROOT_PATH REQUIRED)
set_source_files_properties(src/symbols/disassembler.c PROPERTIES
  COMPILE_OPTIONS "-isystem;${CAPSTONE_HEADERS}")
