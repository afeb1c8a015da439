cmake_minimum_required(VERSION 3.18)
project(cpctrace VERSION 0.1.0 LANGUAGES C)

option(CPCTRACE_SANITIZE "Build under ASan and UBSan, with the unit tests" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes)
if(CMAKE_C_COMPILER_ID STREQUAL Clang)
  # Clang 14 gives these for designated initializers and for g_autoptr locks. GCC checks both.
  add_compile_options(-Wno-missing-field-initializers -Wno-unused-variable)
endif()
add_compile_definitions(_GNU_SOURCE)
add_link_options(LINKER:--as-needed)
if(CPCTRACE_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET glib-2.0 libbpf libelf libdw)

# Everything but main(), so that unit tests link against what the program does.
file(GLOB SOURCES CONFIGURE_DEPENDS src/*/*.c)
list(FILTER SOURCES EXCLUDE REGEX "/src/(bpf|agent)/|/src/commands/main\\.c$")
add_library(core STATIC ${SOURCES})
target_include_directories(core PUBLIC src ${CMAKE_BINARY_DIR}/generated)
target_compile_definitions(core PUBLIC CPCTRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(core PUBLIC PkgConfig::LIBRARIES Threads::Threads ${CMAKE_DL_LIBS} m)

# What single folders need besides: generated files and further libraries.
file(GLOB FOLDER_RULES CONFIGURE_DEPENDS src/*/build.cmake)
foreach(rules ${FOLDER_RULES})
  include(${rules})
endforeach()

add_executable(cpctrace src/commands/main.c)
target_link_libraries(cpctrace core)

if(CPCTRACE_SANITIZE)
  enable_testing()
  add_subdirectory(tests/unit)
endif()

include(packaging/install.cmake)
