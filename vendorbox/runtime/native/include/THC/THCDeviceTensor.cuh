#pragma once
#if __has_include_next(<THC/THCDeviceTensor.cuh>)
#include_next <THC/THCDeviceTensor.cuh>
#else
#include <vendorbox/thc.h>
#endif
