# The demangler is linked statically, and libelf loads zlib anyway: neither adds to start-up.
find_library(IBERTY_LIBRARY libiberty.a REQUIRED)
find_library(ZLIB_LIBRARY z REQUIRED)
target_link_libraries(core PUBLIC ${IBERTY_LIBRARY} ${ZLIB_LIBRARY})

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_library(ZYDIS_LIBRARY Zydis REQUIRED)
  target_link_libraries(core PUBLIC ${ZYDIS_LIBRARY})
endif()
