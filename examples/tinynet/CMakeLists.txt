# A project of its own. It uses an installed linalg, or builds the one that LINALG_GIT_URL or LINALG_SOURCE_DIR names.
cmake_minimum_required(VERSION 3.25...4.1)
project(tinynet LANGUAGES C)

if(LINALG_GIT_URL)
  include(FetchContent)
  set(LINALG_GIT_TAG main CACHE STRING "The branch, tag or commit to fetch")
  FetchContent_Declare(linalg GIT_REPOSITORY ${LINALG_GIT_URL} GIT_TAG ${LINALG_GIT_TAG})
  FetchContent_MakeAvailable(linalg)
elseif(LINALG_SOURCE_DIR)
  add_subdirectory(${LINALG_SOURCE_DIR} linalg)
else()
  find_package(linalg 0.1 REQUIRED)
endif()

add_executable(tinynet engine.c layers.c train.c)
target_link_libraries(tinynet PRIVATE linalg::linalg m)

# A framework owns its device memory, so this one needs the CUDA runtime too.
if(linalg_WITH_CUDA)
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(tinynet PRIVATE CUDA::cudart_static)
  target_compile_definitions(tinynet PRIVATE TINYNET_CUDA)
endif()
