find_package(Boost REQUIRED)
find_package(fmt REQUIRED)
find_package(GIF REQUIRED)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_package(JPEG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(PNG REQUIRED)
find_package(pugixml REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET charls>=2.3 libopenjp2>=2.5)
find_library(SODIUM_LIBRARY sodium REQUIRED)
pkg_check_modules(ZEROMQ REQUIRED IMPORTED_TARGET GLOBAL libzmq>=4.3)
# CMake orders the flags for libzmq's own dependencies otherwise in its second run, which would compile everything again.
set_target_properties(PkgConfig::ZEROMQ PROPERTIES INTERFACE_COMPILE_OPTIONS ""
                                                   INTERFACE_INCLUDE_DIRECTORIES ${ZEROMQ_INCLUDEDIR})
# DCMTK's own CMake package fails unless its tools are installed too, and pkg-config names all 25 libraries.
find_path(DCMTK_INCLUDE_DIR dcmtk/dcmdata/dctk.h REQUIRED)
add_library(tactus_dcmtk INTERFACE)
target_include_directories(tactus_dcmtk SYSTEM INTERFACE ${DCMTK_INCLUDE_DIR})
foreach(part dcmnet dcmjpeg dcmdata oflog ofstd)
  find_library(DCMTK_${part}_LIBRARY ${part} REQUIRED)
  target_link_libraries(tactus_dcmtk INTERFACE ${DCMTK_${part}_LIBRARY})
endforeach()
find_path(NIFTI_INCLUDE_DIR nifti2_io.h PATH_SUFFIXES nifti REQUIRED)
find_library(NIFTI_LIBRARY nifti2 REQUIRED)

tactus_sources(sources)
tactus_layer(io ${sources})
target_link_libraries(tactus_io
  PUBLIC tactus_kernels
  PRIVATE fmt::fmt GIF::GIF HDF5::HDF5 ${NIFTI_LIBRARY} nlohmann_json::nlohmann_json PkgConfig::CODECS PNG::PNG
          Boost::headers PkgConfig::ZEROMQ pugixml::pugixml tactus_dcmtk TIFF::TIFF ZLIB::ZLIB)
target_link_libraries(tactus_io PRIVATE JPEG::JPEG ${SODIUM_LIBRARY})
target_include_directories(tactus_io SYSTEM PRIVATE ${NIFTI_INCLUDE_DIR})
target_compile_options(tactus_io PRIVATE -fopenmp-simd)
tactus_unite(tactus_io)
set_source_files_properties(formats/dicom/modules.cpp PROPERTIES COMPILE_DEFINITIONS TACTUS_VERSION="${PROJECT_VERSION}")
