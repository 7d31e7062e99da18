cmake_minimum_required(VERSION 3.26)
project(cublas_safe LANGUAGES C)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "cublas_safe runs on Linux only. On Windows, use WSL.")
endif()

option(CUBLAS_SAFE_WERROR "Treat compiler warnings as errors" OFF)
set(CUBLAS_SAFE_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "import sysconfig; raise SystemExit(sysconfig.get_config_var('Py_GIL_DISABLED') or 0)"
  RESULT_VARIABLE FREE_THREADED)
if(FREE_THREADED)
  message(FATAL_ERROR "cublas_safe does not support free-threaded Python, because it is built on "
                      "the stable ABI and relies on the GIL. Use a standard build of Python 3.11 "
                      "or later.")
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
find_package(Threads REQUIRED)

set(CMAKE_C_STANDARD 11)
add_compile_options(-Wall -Wextra $<$<BOOL:${CUBLAS_SAFE_WERROR}>:-Werror>)
if(CUBLAS_SAFE_SANITIZE)
  add_compile_options(-fsanitize=${CUBLAS_SAFE_SANITIZE} -fno-sanitize-recover=all -g)
  add_link_options(-fsanitize=${CUBLAS_SAFE_SANITIZE})
endif()

set(CSRC ${PROJECT_SOURCE_DIR}/csrc)
set(LAYERS core ptx report state passes libraries hook calls python)

# Writes each file from the contract table, with the script of the same name.
file(GLOB TABLE CONFIGURE_DEPENDS
  ${CSRC}/generate/*.py ${CSRC}/generate/*.txt
  ${PROJECT_SOURCE_DIR}/src/cublas_safe/_contracts/*.py
  ${PROJECT_SOURCE_DIR}/src/cublas_safe/_report/*.py)
function(generate_from_table)
  add_custom_command(
    OUTPUT ${ARGV}
    COMMAND ${CMAKE_COMMAND} -E env --unset=CUBLAS_SAFE_SIMULATE
            ${Python_EXECUTABLE} -B ${CSRC}/generate/launch.py ${ARGV}
    DEPENDS ${TABLE}
    VERBATIM)
endfunction()
set(GENERATED constants.h readers.h tables.c thunks.c)
generate_from_table(${GENERATED})
# Thousands of small functions: more optimisation only lengthens the build.
set_source_files_properties(thunks.c PROPERTIES COMPILE_OPTIONS "-O1;-foptimize-sibling-calls;-g0")

# These rely on calls that become jumps.
set_source_files_properties(${CSRC}/hook/driver_search.c ${CSRC}/hook/unknown_thunks.c PROPERTIES
  COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-sanitize=all;-fno-lto")

set(PYTHON_FACING ${PROJECT_BINARY_DIR}/constants.h ${CSRC}/state/arrays.h)
foreach(layer ${LAYERS})
  file(GLOB sources CONFIGURE_DEPENDS ${CSRC}/${layer}/*.c)
  list(APPEND SHIM_SOURCES ${sources})
  if(NOT layer MATCHES "libraries|python")
    list(APPEND PYTHON_FACING ${CSRC}/${layer}/${layer}.h)
  endif()
endforeach()
list(REMOVE_ITEM SHIM_SOURCES ${CSRC}/hook/probe.c)
add_custom_command(
  OUTPUT glue.c
  COMMAND Python::Interpreter ${CSRC}/generate/glue.py glue.c ${PYTHON_FACING}
  DEPENDS ${CSRC}/generate/glue.py ${PYTHON_FACING}
  VERBATIM)

# The modules of csrc/python that need the shim's state lie in the same shared object.
python_add_library(_shim MODULE USE_SABI 3.11 WITH_SOABI glue.c ${GENERATED} ${SHIM_SOURCES})
set_target_properties(_shim PROPERTIES C_VISIBILITY_PRESET hidden)
target_compile_definitions(_shim PRIVATE _GNU_SOURCE=1)
# The passes are small functions in files of their own, which every checked call goes through.
include(CheckIPOSupported)
check_ipo_supported(RESULT CAN_INLINE_ACROSS_FILES)
if(CAN_INLINE_ACROSS_FILES AND NOT CUBLAS_SAFE_SANITIZE)
  set_target_properties(_shim PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
  set_property(SOURCE thunks.c glue.c APPEND PROPERTY COMPILE_OPTIONS -fno-lto)
endif()
# A checked call fills several small structs, for which GCC's `rep stos` on x86-64 is slow.
include(CheckCCompilerFlag)
set(PLAIN_STORES -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign)
check_c_compiler_flag(${PLAIN_STORES} CAN_CHOOSE_STORES)
if(CAN_CHOOSE_STORES)
  target_compile_options(_shim PRIVATE ${PLAIN_STORES})
  target_link_options(_shim PRIVATE ${PLAIN_STORES})
endif()
target_compile_options(_shim PRIVATE -fno-plt)
# The small variables that every call reads would otherwise lie pages apart, between large tables.
include(CheckLinkerFlag)
check_linker_flag(C LINKER:--sort-section=alignment CAN_SORT_DATA)
if(CAN_SORT_DATA)
  target_compile_options(_shim PRIVATE -fdata-sections)
  target_link_options(_shim PRIVATE -fdata-sections LINKER:--sort-section=alignment)
endif()
target_include_directories(_shim PRIVATE ${CSRC} ${PROJECT_BINARY_DIR})
target_link_libraries(_shim PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_library(loader_probe MODULE ${CSRC}/hook/probe.c)
install(TARGETS _shim loader_probe LIBRARY DESTINATION cublas_safe/_native)

# The demo shows this library's lines, from a copy of its source in the working directory. As a
# program it is installed without being stripped.
set(DEMO ${PROJECT_SOURCE_DIR}/src/cublas_safe/_tools/demo)
add_library(square MODULE ${DEMO}/square.c)
target_compile_options(square PRIVATE
  -g -fdebug-prefix-map=${PROJECT_BINARY_DIR}=. -fdebug-prefix-map=${DEMO}=.)
install(PROGRAMS $<TARGET_FILE:square> DESTINATION cublas_safe/_native)

add_subdirectory(csrc/simulator)
