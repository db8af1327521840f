#pragma once
#if __has_include_next(<THC/THCNumerics.cuh>)
#include_next <THC/THCNumerics.cuh>
#else
#include <vendorbox/thc_numerics.cuh>
#endif
