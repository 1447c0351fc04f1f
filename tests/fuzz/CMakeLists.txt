# fuzz-replay runs each folder of corpus/ as a test. scripts/fuzz builds `fuzz`, which needs clang.
file(GLOB target_sources CONFIGURE_DEPENDS targets/*.c)
add_library(fuzz_targets STATIC fuzz.c ${target_sources})
target_link_libraries(fuzz_targets PUBLIC unit_support)

add_executable(fuzz-replay replay_main.c)
target_link_libraries(fuzz-replay PRIVATE fuzz_targets)

add_executable(fuzz EXCLUDE_FROM_ALL libfuzzer_main.c)
target_link_libraries(fuzz PRIVATE fuzz_targets)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)

file(GLOB corpora CONFIGURE_DEPENDS corpus/*)
foreach(corpus ${corpora})
  get_filename_component(name ${corpus} NAME)
  file(GLOB inputs CONFIGURE_DEPENDS ${corpus}/*)
  add_test(NAME fuzz_${name} COMMAND fuzz-replay ${name} ${inputs})
endforeach()
