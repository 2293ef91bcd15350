# TACTUS_SANITIZE: every target under AddressSanitizer and UndefinedBehaviorSanitizer. It needs Clang.

if(TACTUS_SANITIZE)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang OR TACTUS_CUDA)
    message(FATAL_ERROR "TACTUS_SANITIZE needs Clang, and TACTUS_CUDA=OFF; scripts/sanitize sets that up")
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer -Xclang -fno-pch-timestamp")
  # Warnings are left to the usual build.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=address,undefined;-fno-sanitize-recover=all;-w>")
  add_link_options("$<$<LINK_LANGUAGE:CXX>:-fsanitize=address,undefined;-fuse-ld=lld>")
  # Checks of pointers keep locals out of registers. Unrolled FFTs would take many minutes to compile, and phantoms to run.
  set(TACTUS_FEWER_CHECKS -fno-sanitize=alignment,null,object-size,pointer-overflow,return
                          -fno-sanitize-address-use-after-scope -g0)
endif()
