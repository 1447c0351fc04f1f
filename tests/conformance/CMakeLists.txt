add_executable(conformance-echo echo.c)
target_link_libraries(conformance-echo PRIVATE crier_core)
