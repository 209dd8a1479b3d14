# Sets linalg_blas: the host's choice if it has made one, else OpenBLAS, else any BLAS.

if(LINALG_BLAS)
  set(linalg_blas ${LINALG_BLAS})
  return()
endif()

if(NOT TARGET BLAS::BLAS AND NOT BLA_VENDOR AND NOT DEFINED ENV{BLA_VENDOR})
  set(BLA_VENDOR OpenBLAS)
  find_package(BLAS QUIET)
  unset(BLA_VENDOR)
endif()
if(NOT TARGET BLAS::BLAS)
  find_package(BLAS)
endif()
if(NOT TARGET BLAS::BLAS)
  message(FATAL_ERROR "linalg needs a CBLAS. Install OpenBLAS (libopenblas-dev), or set BLA_VENDOR or LINALG_BLAS.")
endif()
set(linalg_blas BLAS::BLAS)
