add_library(linalg_harness STATIC
  harness/chains.c harness/families.c harness/kinds.c harness/memory.c harness/residuals.c harness/row_space.c
  harness/targets.c harness/trial.c harness/verify.c)
linalg_apply_settings(linalg_harness)
target_include_directories(linalg_harness PUBLIC .)
target_link_libraries(linalg_harness PUBLIC linalg_objects)

add_executable(linalg_command main.c command.c json.c info.c explain.c check.c tune.c measure.c terms.c
  bench/batched_peers.c bench/ceilings.c bench/compact_peer.c bench/cpu_peers.c bench/measure.c bench/peer.c
  bench/report.c bench/peer_results.c bench/solver_peer.c bench/stopwatch.c bench/sweep.c)
linalg_apply_settings(linalg_command)
set_target_properties(linalg_command PROPERTIES OUTPUT_NAME linalg RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(linalg_command PRIVATE linalg_harness)
if(linalg_with_cuda)
  target_sources(linalg_command PRIVATE bench/evict.cu)
  string(REGEX MATCH "^[0-9]+[.][0-9]+" compiler_version ${CMAKE_CUDA_COMPILER_VERSION})
  target_compile_definitions(linalg_command PRIVATE LINALG_TOOLKIT_VERSION="${compiler_version}")
endif()
