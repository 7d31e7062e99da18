# One library holds the whole simulator. Empty stubs carry NVIDIA's SONAMEs and depend on it, so
# the loader resolves any of those names, and any symbol version, to the simulator's functions.
set(destination cublas_safe/_native/simulator)

set(generated simulated_blas.c simulated_solvers.c simulator_stubs.c)
generate_from_table(${generated})
# Thousands of small functions, which optimisation would only make slow to build.
set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS "-O0;-g0")
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/stub.c)
# It reads modules as the checks do.
set(parser binaries.c code.c decode.c module.c parse.c tokens.c)
list(TRANSFORM parser PREPEND ${CSRC}/ptx/)
set_source_files_properties(${parser} PROPERTIES COMPILE_OPTIONS -fvisibility=hidden)
file(GLOB machine CONFIGURE_DEPENDS ${CSRC}/machine/*.c)
set_source_files_properties(${machine} PROPERTIES
  COMPILE_OPTIONS "-O3;-fvisibility=hidden;-ffp-contract=off;-fno-math-errno")
add_library(simulator SHARED ${generated} ${sources} ${parser} ${machine})
target_include_directories(simulator PRIVATE . ${CSRC})
set_target_properties(simulator PROPERTIES
  OUTPUT_NAME cublas_safe_simulator C_STANDARD 11 C_EXTENSIONS ON)
target_compile_definitions(simulator PRIVATE _GNU_SOURCE)
# NVIDIA chose the parameters, and a simulator has no use for many of them.
target_compile_options(simulator PRIVATE -Wno-unused-parameter)
target_link_options(simulator PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/private.map)
target_link_libraries(simulator PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
# Interception rewrites .dynsym. -Bsymbolic binds the simulator's calls to itself at link time, so
# that, as in NVIDIA's libraries, they bypass the thunks. Its fork handlers forbid unloading.
target_link_options(simulator PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)
# Only a hidden function may be inlined into its loops.
set_source_files_properties(arithmetic.c PROPERTIES COMPILE_OPTIONS "-O3;-fvisibility=hidden")
install(TARGETS simulator LIBRARY DESTINATION ${destination})

foreach(soname
    libcuda.so libcuda.so.1
    libcudart.so libcudart.so.12 libcudart.so.13
    libcublas.so libcublas.so.12 libcublas.so.13
    libcufft.so libcufft.so.11 libcufft.so.12
    libnccl.so libnccl.so.2
    libcublasLt.so libcublasLt.so.12 libcublasLt.so.13
    libcusolver.so libcusolver.so.11 libcusolver.so.12
    libcurand.so libcurand.so.10)
  string(MAKE_C_IDENTIFIER "stub_${soname}" stub)
  add_library(${stub} SHARED stub.c)
  set_target_properties(${stub} PROPERTIES
    OUTPUT_NAME ${soname} PREFIX "" SUFFIX "" INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
  target_link_options(${stub} PRIVATE LINKER:--no-as-needed LINKER:--enable-new-dtags)
  target_link_libraries(${stub} PRIVATE simulator)
  install(TARGETS ${stub} LIBRARY DESTINATION ${destination})
endforeach()
