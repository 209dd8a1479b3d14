# The command and the tests link these objects directly, since they reach past the public API.
add_library(linalg_objects OBJECT
  core/context.c core/dtype.c core/error.c core/gemm.c core/log.c core/normalize.c core/options.c core/overlap.c
  core/pieces.c core/plan.c core/plan_cache.c core/problem.c core/run.c core/scratch.c core/tensor.c core/text.c core/trace.c
  core/validate.c
  core/version.c core/workload.c
  half/convert.c
  cpu/backend.c cpu/blas.c cpu/blas_threads.c cpu/panels.c cpu/reference.c
  gpu/backend.c gpu/box.c gpu/copy.c gpu/cost.c gpu/general.c gpu/models.c gpu/restage.c gpu/schedule.c
  gpu/skinny.c gpu/slices.c gpu/stream.c gpu/tiny.c gpu/versions.c
  gpu/vendor/classic.c gpu/vendor/classic_calls.c gpu/vendor/cublas.c gpu/vendor/estimate.c gpu/vendor/library.c
  gpu/vendor/lt.c gpu/vendor/lt_cache.c gpu/vendor/lt_plan.c gpu/vendor/scalars.c)
linalg_apply_settings(linalg_objects)
set(dependencies linalg::blas Threads::Threads ${CMAKE_DL_LIBS} m)

if(linalg_with_cuda)
  target_sources(linalg_objects PRIVATE gpu/device.c
    gpu/kernels/copy.cu gpu/kernels/general.cu gpu/kernels/probe.cu gpu/kernels/scalars.cu gpu/kernels/skinny.cu
    gpu/kernels/slices_product.cu gpu/kernels/slices_repair.cu gpu/kernels/slices_split.cu gpu/kernels/tiny.cu)
  list(APPEND dependencies CUDA::cudart_static)
  set_property(SOURCE gpu/vendor/library.c PROPERTY COMPILE_DEFINITIONS
    LINALG_TOOLKIT_CUBLAS="${CUDAToolkit_LIBRARY_DIR}/libcublas.so.${CUDAToolkit_VERSION_MAJOR}")
  if(linalg_nvtx_headers)
    set_property(SOURCE core/trace.c PROPERTY COMPILE_DEFINITIONS LINALG_WITH_NVTX)
  endif()
else()
  target_sources(linalg_objects PRIVATE gpu/no_cuda.c)
endif()
target_link_libraries(linalg_objects PUBLIC ${dependencies})

if(LINALG_SHARED)
  add_library(linalg SHARED $<TARGET_OBJECTS:linalg_objects>)
  target_link_options(linalg PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
else()
  add_library(linalg STATIC $<TARGET_OBJECTS:linalg_objects>)
endif()
add_library(linalg::linalg ALIAS linalg)
linalg_apply_settings(linalg)
set_target_properties(linalg PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(linalg INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(linalg PRIVATE ${dependencies})
