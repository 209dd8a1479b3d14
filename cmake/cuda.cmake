# Sets linalg_with_cuda, and linalg_architectures for CUDA_ARCHITECTURES.
set(linalg_with_cuda OFF)
if(NOT LINALG_CUDA)
  return()
endif()

# Finding the toolkit by its root alone would pair its libraries with whichever nvcc is first on the path.
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(linalg_nvcc nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT PATHS /usr/local/cuda
               PATH_SUFFIXES bin NO_CACHE)
  if(NOT linalg_nvcc AND LINALG_CUDA STREQUAL "AUTO")
    message(WARNING "linalg found no nvcc, so this build will not use a GPU. For that, put nvcc 12.0 or later on the "
                    "path or set CUDACXX. LINALG_CUDA=OFF silences this.")
    return()
  elseif(NOT linalg_nvcc)
    message(FATAL_ERROR "LINALG_CUDA is ON, but no nvcc was found. Set CMAKE_CUDA_COMPILER.")
  endif()
  set(CMAKE_CUDA_COMPILER ${linalg_nvcc})
endif()

if(DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(linalg_architectures ${CMAKE_CUDA_ARCHITECTURES})
elseif(DEFINED ENV{CUDAARCHS})
  set(linalg_architectures $ENV{CUDAARCHS})
else()
  set(linalg_architectures all-major)
  # Stops enable_language from caching nvcc's default, which a later run would take for the user's choice.
  set(CMAKE_CUDA_ARCHITECTURES all-major)
endif()

enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.0)
  if(NOT LINALG_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "linalg needs nvcc 12.0 or later; ${CMAKE_CUDA_COMPILER} is ${CMAKE_CUDA_COMPILER_VERSION}.")
  endif()
  message(WARNING "linalg needs nvcc 12.0 or later, not ${CMAKE_CUDA_COMPILER_VERSION}; only the CPU back end is built")
  return()
endif()
find_package(CUDAToolkit REQUIRED)
set(linalg_with_cuda ON)
find_path(linalg_nvtx_headers nvtx3/nvToolsExt.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE)

# CMake's own lists for these words date from its release, and lack the "a" of Hopper.
if(linalg_architectures MATCHES "^all")
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE listed COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" listed "${listed}")
  list(SORT listed COMPARE NATURAL)
  list(GET listed 0 oldest)
  if(linalg_architectures STREQUAL "all-major")
    list(FILTER listed INCLUDE REGEX "^(${oldest}|.*0)$")
  endif()
  list(POP_BACK listed newest)
  list(TRANSFORM listed APPEND -real)
  set(linalg_architectures ${listed} ${newest})
elseif(linalg_architectures STREQUAL "native" AND CMAKE_CUDA_ARCHITECTURES_NATIVE MATCHES "^[0-9]")
  set(linalg_architectures ${CMAKE_CUDA_ARCHITECTURES_NATIVE})
endif()

# Machine code for 90 is built as 90a, which the same GPUs run and which has wgmma. PTX stays portable.
list(TRANSFORM linalg_architectures REPLACE "^90$" "90a-real;90-virtual")
list(TRANSFORM linalg_architectures REPLACE "^90-real$" "90a-real")
message(STATUS "linalg: CUDA ${CMAKE_CUDA_COMPILER_VERSION}, architectures ${linalg_architectures}")
