# The routines in src/bpf, as one BPF object that the linker embeds.
find_program(BPF_CLANG clang REQUIRED)
file(GLOB ROUTINE_SOURCES CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/bpf/*.c)
file(GLOB ROUTINE_HEADERS CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/bpf/*.h)
list(TRANSFORM ROUTINE_SOURCES PREPEND "-include" OUTPUT_VARIABLE ROUTINE_INCLUDES)
set(ROUTINES ${CMAKE_BINARY_DIR}/generated/routines.o)
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${ROUTINES}
  COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -ffreestanding -fno-stack-protector
          -Wall -Wextra -Werror -D__${CMAKE_SYSTEM_PROCESSOR}__ -I${PROJECT_SOURCE_DIR}/src
          ${ROUTINE_INCLUDES} -c -x c /dev/null -o ${ROUTINES}
  DEPENDS ${ROUTINE_SOURCES} ${ROUTINE_HEADERS}
  COMMENT "Building the BPF routines")
add_custom_target(routines DEPENDS ${ROUTINES})
add_dependencies(core routines)
set_source_files_properties(src/loader/routines.c PROPERTIES
  OBJECT_DEPENDS ${ROUTINES}
  COMPILE_DEFINITIONS EMBED_FOLDER="${CMAKE_BINARY_DIR}/generated")
