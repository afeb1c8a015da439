# The agent, as a library that funcs/ embeds. It takes none of the project's flags, such as the
# sanitizers', and its hooks must not reach the C library or the vector registers behind our back.
file(GLOB AGENT_SOURCES CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_library(agent MODULE ${AGENT_SOURCES})
set(AGENT_FLAGS -O2 -Wall -Wextra -Werror -Wshadow -ffreestanding -fvisibility=hidden
    -fno-stack-protector -fasynchronous-unwind-tables -mgeneral-regs-only -ftls-model=initial-exec)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(AGENT_ENTRY ${CMAKE_CURRENT_LIST_DIR}/entry_x86_64.S)
else()
  set(AGENT_ENTRY ${CMAKE_CURRENT_LIST_DIR}/entry_arm64.S)
  list(APPEND AGENT_FLAGS -mno-outline-atomics)
endif()
target_sources(agent PRIVATE ${AGENT_ENTRY})
set_source_files_properties(${AGENT_ENTRY} PROPERTIES LANGUAGE C COMPILE_OPTIONS -xassembler-with-cpp)
target_include_directories(agent PRIVATE src)
set_target_properties(agent PROPERTIES
  COMPILE_OPTIONS "${AGENT_FLAGS}"
  LINK_OPTIONS "-nostartfiles;-s;LINKER:-z,initfirst,-z,now,-z,defs"
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/generated)
add_dependencies(core agent)
set_source_files_properties(src/funcs/launch.c PROPERTIES
  OBJECT_DEPENDS ${CMAKE_BINARY_DIR}/generated/libagent.so
  COMPILE_DEFINITIONS EMBED_FOLDER="${CMAKE_BINARY_DIR}/generated")
