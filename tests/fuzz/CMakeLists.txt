# Each fuzz_NAME.c becomes a libFuzzer program, or else a test that replays its inputs.
option(CPCTRACE_FUZZ "Link the fuzz targets with libFuzzer, which takes Clang" OFF)
if(CPCTRACE_FUZZ)
  # Clang 14 lacks GCC's macro.
  target_compile_options(core PUBLIC -fsanitize=fuzzer-no-link -D__SANITIZE_ADDRESS__)
endif()

file(GLOB TARGETS CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${TARGETS})
  get_filename_component(program ${source} NAME_WE)
  string(REPLACE fuzz_ "" name ${program})
  add_executable(${program} ${source} harness.c)
  target_include_directories(${program} PRIVATE ../unit)
  target_link_libraries(${program} helpers core PkgConfig::CMOCKA)

  # A target replaces a function of the product by defining __wrap_NAME.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REGEX MATCHALL "__wrap_[a-z_0-9]+" wrappers "${text}")
  list(TRANSFORM wrappers REPLACE "^__wrap_" "LINKER:--wrap=")
  target_link_options(${program} PRIVATE ${wrappers})

  if(CPCTRACE_FUZZ)
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${program} PRIVATE replay.c)
    add_test(NAME ${program} COMMAND ${program} ${CMAKE_CURRENT_SOURCE_DIR}/findings/${name})
    set_tests_properties(${program} PROPERTIES
      ENVIRONMENT "G_SLICE=always-malloc;ASAN_OPTIONS=max_allocation_size_mb=2048")
  endif()
endforeach()
