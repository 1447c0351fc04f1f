# Builds Lua scripts and web pages into the binary. For each such file,
#   static const char script[] = {
#   #include "path/from/root/script.lua.inc"
#   };
# gives its bytes and a final NUL. The target `embedded` writes them all.
file(GLOB_RECURSE embedded_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     channels/*.lua clients/*.html clients/*.css clients/*.js clients/*.svg)
list(FILTER embedded_files EXCLUDE REGEX "/node_modules/")

set(embedded_outputs "")
foreach(file ${embedded_files})
  set(output ${PROJECT_BINARY_DIR}/generated/${file}.inc)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${PROJECT_SOURCE_DIR}/${file} -DOUTPUT=${output}
            -P ${CMAKE_CURRENT_LIST_DIR}/write_inc.cmake
    DEPENDS ${PROJECT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_LIST_DIR}/write_inc.cmake
    COMMENT "Embedding ${file}"
    VERBATIM)
  list(APPEND embedded_outputs ${output})
endforeach()
add_custom_target(embedded DEPENDS ${embedded_outputs})
