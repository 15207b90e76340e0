# Defines cuglass::cuglass, the shared library, and cuglass::static.
if(TARGET cuglass::cuglass)
  return()
endif()
get_filename_component(_cuglass_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(cuglass::cuglass SHARED IMPORTED)
set_target_properties(cuglass::cuglass PROPERTIES
  IMPORTED_LOCATION "${_cuglass_prefix}/lib/libcuglass.so.@VERSION@"
  IMPORTED_SONAME "libcuglass.so.@SERIES@")

add_library(cuglass::static STATIC IMPORTED)
set_target_properties(cuglass::static PROPERTIES
  IMPORTED_LOCATION "${_cuglass_prefix}/lib/libcuglass.a"
  INTERFACE_LINK_LIBRARIES "stdc++;pthread;dl;m")

set_target_properties(cuglass::cuglass cuglass::static PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${_cuglass_prefix}/include")

# cuglass.hpp needs C++17.
foreach(_cuglass_language cxx cuda)
  string(TOUPPER "${_cuglass_language}" _cuglass_name)
  if(CMAKE_${_cuglass_name}_COMPILER_LOADED)
    set_property(TARGET cuglass::cuglass cuglass::static
      APPEND PROPERTY INTERFACE_COMPILE_FEATURES ${_cuglass_language}_std_17)
  endif()
endforeach()
unset(_cuglass_name)
unset(_cuglass_prefix)
