#pragma once
#if __has_include_next(<THC/THCDeviceTensorUtils.cuh>)
#include_next <THC/THCDeviceTensorUtils.cuh>
#else
#include <vendorbox/thc.h>
#endif
