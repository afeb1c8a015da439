pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# One program per test_*.c. Every other file here is a helper or a fake that they may share.
file(GLOB HELPERS CONFIGURE_DEPENDS *.c)
file(GLOB TESTS CONFIGURE_DEPENDS test_*.c)
list(REMOVE_ITEM HELPERS ${TESTS})
add_library(helpers INTERFACE)
if(HELPERS)
  add_library(helper_code STATIC ${HELPERS})
  target_link_libraries(helper_code core PkgConfig::CMOCKA)
  target_link_libraries(helpers INTERFACE helper_code)
endif()
add_compile_definitions(TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")

foreach(source ${TESTS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} helpers core PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# The fuzz targets share the fakes, and their findings are replayed as unit tests.
add_subdirectory(../fuzz ../fuzz)
