# Each tests/unit/**/NAME_test.c is a program and a test; every other file there serves them all.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS tests/unit/*_test.c)
file(GLOB_RECURSE unit_support CONFIGURE_DEPENDS tests/unit/*.c)
list(FILTER unit_support EXCLUDE REGEX "_test\\.c$")
add_library(unit_support STATIC ${unit_support})
target_link_libraries(unit_support PUBLIC crier_core PkgConfig::CMOCKA)

# Only hooks use threads, so only their tests run under ThreadSanitizer too.
add_custom_target(threaded-tests)

foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE unit_support)
  add_test(NAME ${name} COMMAND ${name})
  if(source MATCHES "/tests/unit/auth/hooks/")
    set_tests_properties(${name} PROPERTIES LABELS threads)
    add_dependencies(threaded-tests ${name})
  endif()
endforeach()
