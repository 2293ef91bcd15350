tactus_test(protocols calibration_test.cpp fluoro_test.cpp live_scan_test.cpp nlinv_test.cpp
            protocol_file_test.cpp scan_test.cpp segmentation_test.cpp split_test.cpp tomo_test.cpp)
target_link_libraries(protocols_tests PRIVATE tactus_tools) # for the phantom as a scan
