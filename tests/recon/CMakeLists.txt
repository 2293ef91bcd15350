tactus_test(recon coil_compression_test.cpp gradient_delay_test.cpp heart_phantom_test.cpp registration_test.cpp
            sampling_test.cpp wall_test.cpp)
