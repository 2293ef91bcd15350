# These libraries are the independent peers that write our inputs and read our outputs. dciodvfy judges our DICOM.
find_library(ISMRMRD_LIBRARY ismrmrd REQUIRED)
find_package(fmt REQUIRED)
find_package(GIF REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
find_package(ZLIB REQUIRED)
find_program(DCIODVFY dciodvfy REQUIRED)

tactus_test(io)
target_link_libraries(io_tests PRIVATE ${ISMRMRD_LIBRARY} ${NIFTI_LIBRARY} fmt::fmt GIF::GIF HDF5::HDF5 PNG::PNG
                                       TIFF::TIFF ZLIB::ZLIB)
target_compile_definitions(io_tests PRIVATE DCIODVFY="${DCIODVFY}")
if(TACTUS_SANITIZE) # libismrmrd hands out references into its packed headers
  target_compile_options(io_tests PRIVATE -fno-sanitize=alignment)
endif()

# GDCM's own CMake package fails unless its tools and language bindings are installed too.
find_path(GDCM_INCLUDE_DIR gdcmReader.h PATH_SUFFIXES gdcm-3.0 gdcm-3.2 REQUIRED)
target_include_directories(io_tests SYSTEM PRIVATE ${GDCM_INCLUDE_DIR} ${NIFTI_INCLUDE_DIR})
foreach(part Common DSED MSFF)
  find_library(GDCM_${part}_LIBRARY gdcm${part} REQUIRED)
  target_link_libraries(io_tests PRIVATE ${GDCM_${part}_LIBRARY})
endforeach()

find_path(IGTL_INCLUDE_DIR igtlImageMessage.h PATH_SUFFIXES openigtlink igtl REQUIRED)
find_library(IGTL_LIBRARY OpenIGTLink REQUIRED)
target_include_directories(io_tests SYSTEM PRIVATE ${IGTL_INCLUDE_DIR})
target_link_libraries(io_tests PRIVATE ${IGTL_LIBRARY})
