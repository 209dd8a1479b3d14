if(LINALG_BUILD_MXNET)
  add_library(linalg_mxnet MODULE mxnet/operators.c mxnet/plugin.c mxnet/registry.c)
  linalg_apply_settings(linalg_mxnet)
  set_source_files_properties(mxnet/plugin.c PROPERTIES COMPILE_OPTIONS "-Wno-missing-prototypes;-Wno-unused-parameter")
  set_target_properties(linalg_mxnet PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH $ORIGIN)
  target_link_libraries(linalg_mxnet PRIVATE linalg ${CMAKE_DL_LIBS})
endif()

# pip builds the package through pyproject.toml. A wheel cannot hold the links of a versioned library.
if(SKBUILD)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.SABIModule)
  find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h DOC "The folder that holds dlpack/dlpack.h (libdlpack-dev)" REQUIRED)
  python_add_library(_core MODULE USE_SABI 3.10 WITH_SOABI python/borrow.c python/module.c python/request.c
    python/settings.c python/xla_handler.c)
  linalg_apply_settings(_core)
  target_include_directories(_core SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
  target_link_libraries(_core PRIVATE linalg)
  # NVIDIA's own wheels, which PyTorch and JAX install, put cuBLAS and cuSOLVER beside the package.
  set_target_properties(linalg linalg_command _core PROPERTIES
    INSTALL_RPATH "$ORIGIN;$ORIGIN/../nvidia/cu13/lib;$ORIGIN/../nvidia/cublas/lib")
  set_property(TARGET linalg PROPERTY VERSION)
  install(TARGETS linalg _core linalg_mxnet LIBRARY DESTINATION linalg_backend NAMELINK_SKIP)
  install(TARGETS linalg_command DESTINATION linalg_backend)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/workloads DESTINATION linalg_backend)
endif()
