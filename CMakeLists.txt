cmake_minimum_required(VERSION 3.18)
project(crier VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Realtime push server for WebSocket, SSE, long-poll and IRC clients")

set(CRIER_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(CRIER_TESTS "Build the unit tests" ON)
option(CRIER_WERROR "Treat warnings as errors" ON)
option(CRIER_LTO "Optimise across files, unless building with sanitizers" ON)

include(cmake/flags.cmake)
include(cmake/embed.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
# One at a time: together their search paths are pooled, which can pair a library with the headers
# of another copy.
foreach(name libwebsockets libuv hiredis jansson openssl libcurl libnghttp2 zlib)
  pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${name})
  list(APPEND libraries PkgConfig::${name})
endforeach()
include(cmake/llhttp.cmake)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS base/*.c channels/*.c auth/*.c server/*.c)
list(FILTER sources EXCLUDE REGEX "server/main\\.c$")
add_library(crier_core STATIC ${sources})
add_dependencies(crier_core embedded)
target_include_directories(crier_core PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/generated)
target_include_directories(crier_core SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
target_link_libraries(crier_core PUBLIC ${libraries} llhttp Threads::Threads ${CMAKE_DL_LIBS} m)

add_executable(crier server/main.c)
target_link_libraries(crier PRIVATE crier_core)

include(cmake/event_path.cmake)
include(cmake/install.cmake)

if(CRIER_TESTS)
  enable_testing()
  include(cmake/unit_tests.cmake)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/conformance EXCLUDE_FROM_ALL)
endif()

add_subdirectory(tests/bench EXCLUDE_FROM_ALL)
