cmake_minimum_required(VERSION 3.18)
project(members LANGUAGES C)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET libpq)
# In crier's source tree, or where crier is installed.
find_path(CRIER_INCLUDE_DIR crier_plugin.h HINTS ${PROJECT_SOURCE_DIR}/../../../auth REQUIRED)

add_library(members MODULE members.c)
set_target_properties(members PROPERTIES PREFIX "")
target_compile_options(members PRIVATE -Wall -Wextra)
target_include_directories(members PRIVATE ${CRIER_INCLUDE_DIR})
target_link_libraries(members PRIVATE PkgConfig::LIBS Threads::Threads)
