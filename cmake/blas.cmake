# Makes the target linalg::blas from the host's choice if it has made one, else from OpenBLAS, else from any BLAS.
# linalg_blas_files lists the libraries behind it.
if(NOT LINALG_BLAS AND NOT TARGET BLAS::BLAS AND NOT BLA_VENDOR AND NOT DEFINED ENV{BLA_VENDOR})
  # Its OpenMP build shares our threads. The idle workers of its pthreads build spin, and take cores from ours.
  block(PROPAGATE BLAS_LIBRARIES)
    list(APPEND CMAKE_LIBRARY_PATH /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp)
    set(BLA_VENDOR OpenBLAS)
    find_package(BLAS QUIET)
  endblock()
endif()
if(NOT LINALG_BLAS AND NOT TARGET BLAS::BLAS)
  find_package(BLAS)
  if(NOT BLAS_FOUND)
    message(FATAL_ERROR "linalg needs a CBLAS. Install OpenBLAS (libopenblas-openmp-dev), or set BLA_VENDOR or LINALG_BLAS.")
  endif()
endif()

add_library(linalg::blas INTERFACE IMPORTED GLOBAL)
if(LINALG_BLAS)
  target_link_libraries(linalg::blas INTERFACE ${LINALG_BLAS})
  set(linalg_blas_files ${LINALG_BLAS})
  list(FILTER linalg_blas_files EXCLUDE REGEX "::")
else()
  target_link_libraries(linalg::blas INTERFACE BLAS::BLAS)
  set(linalg_blas_files ${BLAS_LIBRARIES})
endif()

# FindBLAS finds no header. It is usually beside the library.
set(hints ${linalg_blas_files})
list(TRANSFORM hints REPLACE "/lib[^/]*/.*" "/include")
find_path(linalg_cblas_headers NAMES cblas.h mkl_cblas.h HINTS ${hints} PATH_SUFFIXES openblas blis mkl NO_CACHE)
if(linalg_cblas_headers)
  target_include_directories(linalg::blas INTERFACE ${linalg_cblas_headers})
endif()
