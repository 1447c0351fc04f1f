# What scripts/bench needs besides the server. `bench-tools` builds it all.
file(GLOB generator_sources CONFIGURE_DEPENDS generator/*.c)
add_executable(bench-generator ${generator_sources})
add_executable(bench-floor peers/floor.c)
target_link_libraries(bench-generator PRIVATE crier_core)
target_link_libraries(bench-floor PRIVATE crier_core)

add_executable(bench-slow-exec hooks/allow.c)
add_library(bench-slow-plugin MODULE hooks/allow.c)
add_library(bench-quick-plugin MODULE hooks/allow.c)
target_compile_definitions(bench-slow-exec PRIVATE BLOCK_SECONDS=1 AS_PROGRAM)
target_compile_definitions(bench-slow-plugin PRIVATE BLOCK_SECONDS=1)
target_compile_definitions(bench-quick-plugin PRIVATE BLOCK_SECONDS=0)
set(hooks bench-slow-exec bench-slow-plugin bench-quick-plugin)
set_target_properties(${hooks} PROPERTIES PREFIX "" INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR})

add_custom_target(bench-tools)
add_dependencies(bench-tools bench-generator bench-floor ${hooks})

if(CRIER_TESTS)
  set_target_properties(bench-generator PROPERTIES EXCLUDE_FROM_ALL FALSE)
  add_test(NAME bench_generator COMMAND node --test ${CMAKE_CURRENT_SOURCE_DIR}/generator.test.js)
  set_tests_properties(bench_generator PROPERTIES ENVIRONMENT BENCH_TOOLS=${CMAKE_CURRENT_BINARY_DIR})
endif()
