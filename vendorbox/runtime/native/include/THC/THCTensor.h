#pragma once
#if __has_include_next(<THC/THCTensor.h>)
#include_next <THC/THCTensor.h>
#else
#include <vendorbox/thc.h>
#endif
