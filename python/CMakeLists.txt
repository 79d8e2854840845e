find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The build folder holds an importable package, with links to its Python sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tenfuse)
file(GLOB_RECURSE python_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py py.typed)
foreach(source ${python_sources})
  cmake_path(GET source PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
endforeach()

set(metadata ${CMAKE_CURRENT_BINARY_DIR}/tenfuse-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA "Name: tenfuse\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\ntenfuse = tenfuse.torch_backend:backend\n")

file(GLOB sources CONFIGURE_DEPENDS *.cc)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN tenfuse ${sources})
target_link_libraries(_core PRIVATE tenfuse Python::NumPy)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN)
tenfuse_warnings(_core)
nanobind_add_stub(stubs MODULE tenfuse._core OUTPUT ${package}/_core.pyi
                  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS _core)

# For the applications that run exports.
file(MAKE_DIRECTORY ${package}/runtime/tenfuse)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/tenfuse/runtime.h ${package}/runtime/tenfuse/runtime.h SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/libtenfuse_runtime.so ${package}/runtime/libtenfuse_runtime.so SYMBOLIC)

if(SKBUILD)
  tenfuse_carry_libstdcxx(tenfuse)
  tenfuse_carry_libstdcxx(_core)
  # Where the `cuda` extra puts NVRTC.
  set_target_properties(tenfuse PROPERTIES INSTALL_RPATH "$ORIGIN/../nvidia/cu13/lib")
  install(TARGETS _core tenfuse LIBRARY DESTINATION tenfuse)
  install(FILES ${package}/_core.pyi DESTINATION tenfuse)
  install(TARGETS tenfuse_c LIBRARY DESTINATION tenfuse/runtime)
  install(FILES ${PROJECT_SOURCE_DIR}/include/tenfuse/runtime.h DESTINATION tenfuse/runtime/tenfuse)

  # The terms of what NOTICE lists, as they came with the versions that are built in.
  set(terms ${SKBUILD_METADATA_DIR}/licenses/bundled)
  foreach(each llvm-22-dev libisl23 libgmp10 libfmt-dev libhwy-dev libxxhash-dev libprotozero-dev
               nlohmann-json3-dev libzstd1)
    install(FILES /usr/share/doc/${each}/copyright DESTINATION ${terms} RENAME ${each} OPTIONAL)
  endforeach()
  install(FILES /usr/share/common-licenses/LGPL-3 /usr/share/common-licenses/GPL-3
                ${NB_DIR}/ext/robin_map/include/tsl/robin_growth_policy.h
          DESTINATION ${terms} OPTIONAL)
  file(GLOB nanobind_terms ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE)
  install(FILES ${nanobind_terms} DESTINATION ${terms} RENAME nanobind)
endif()
