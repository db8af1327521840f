#pragma once
#if __has_include_next(<THC/THCTensorMath.h>)
#include_next <THC/THCTensorMath.h>
#else
#include <vendorbox/thc.h>
#endif
