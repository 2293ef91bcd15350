// Compiles a function for several instruction sets, of which the program picks one when it starts.
#pragma once

// clang cannot clone templates, and the choice is made before ThreadSanitizer has started.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define TACTUS_VECTORIZED [[gnu::target_clones("arch=x86-64-v3", "default")]]
/// This also compiles for AVX-512, which suits loops that are bound by arithmetic.
#define TACTUS_WIDELY_VECTORIZED [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define TACTUS_VECTORIZED
#define TACTUS_WIDELY_VECTORIZED
#endif
