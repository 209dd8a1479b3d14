# Every flag is set on our own targets, so a host project's flags are never touched.
function(linalg_apply_settings target)
  set_target_properties(${target} PROPERTIES
    C_STANDARD 11 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF C_VISIBILITY_PRESET hidden
    POSITION_INDEPENDENT_CODE ON COMPILE_WARNING_AS_ERROR ${LINALG_WARNINGS_AS_ERRORS})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${target} PRIVATE $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
  # A host's -ffast-math must not reach code that promises IEEE results.
  set(c_flags -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wstrict-prototypes
              -Wmissing-prototypes -Wno-missing-field-initializers -fno-fast-math -ffp-contract=off)
  if(LINALG_SANITIZERS)
    list(APPEND c_flags -fsanitize=${LINALG_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PRIVATE -fsanitize=${LINALG_SANITIZERS})
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C>:${c_flags}>")

  if(linalg_with_cuda)
    set_target_properties(${target} PROPERTIES
      CUDA_STANDARD 17 CUDA_STANDARD_REQUIRED ON CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY None
      CUDA_ARCHITECTURES "${linalg_architectures}" CUDA_SEPARABLE_COMPILATION OFF LINKER_LANGUAGE C)
    # Without exceptions or guarded statics the launchers need no C++ runtime, so plain C can link them.
    set(cuda_flags -Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers,-fno-exceptions,-fno-threadsafe-statics -Xfatbin=-compress-all
                   -Wno-deprecated-gpu-targets --ftz=false)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
    target_compile_definitions(${target} PRIVATE LINALG_WITH_CUDA)
    target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  endif()
endfunction()
