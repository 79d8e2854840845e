function(tenfuse_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                         $<$<BOOL:${TENFUSE_DEVELOPER}>:-Werror>)
endfunction()

# One target for each folder. Its headers are reached through a folder that holds only a link to
# them, so including a layer that is not listed under USES fails to compile.
function(tenfuse_layer name)
  cmake_parse_arguments(ARG "" "" "USES;PRIVATE" ${ARGN})
  set(headers ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${name} ${headers}/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_library(tenfuse_${name} OBJECT ${sources})
  target_include_directories(tenfuse_${name} PUBLIC ${headers} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(tenfuse_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_PRIVATE})
  # The interpreter and constant folding must round each operation as written.
  target_compile_options(tenfuse_${name} PRIVATE -ffp-contract=off -fno-semantic-interposition)
  tenfuse_warnings(tenfuse_${name})
  set(TENFUSE_LAYERS ${TENFUSE_LAYERS} tenfuse_${name} PARENT_SCOPE)
endfunction()

# A shared library, tenfuse::<NAME>, that exports only what cmake/<NAME>.map lists. So our LLVM can
# live in one process with PyTorch's and JAX's. The build id is part of the cache's key.
function(tenfuse_library target)
  cmake_parse_arguments(ARG "" NAME LAYERS ${ARGN})
  add_library(${target} SHARED)
  add_library(tenfuse::${ARG_NAME} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${ARG_NAME})
  target_link_libraries(${target} PRIVATE ${ARG_LAYERS})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:include>)
  target_link_options(${target} PRIVATE -fuse-ld=lld -B${LLVM_TOOLS_BINARY_DIR}
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/${ARG_NAME}.map
                      LINKER:--gc-sections LINKER:--as-needed LINKER:-Bsymbolic-functions
                      ${TENFUSE_NO_UNDEFINED} LINKER:-z,nodelete LINKER:--build-id
                      LINKER:--wrap=__cxa_atexit)  # See support/exit.cc.
endfunction()

# For what is deployed to machines whose libstdc++ is older than the compiler's.
function(tenfuse_carry_libstdcxx target)
  target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL
                      $<$<CONFIG:Release>:LINKER:--strip-all>)
endfunction()
