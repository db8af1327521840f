// torch kept this header, but moved THCCeilDiv and THCRoundUp out of it when it dropped THC.
#pragma once
#if __has_include_next(<THC/THCDeviceUtils.cuh>)
#include_next <THC/THCDeviceUtils.cuh>
#endif
#if !__has_include_next(<THC/THCGeneral.h>)
#include <vendorbox/rounding.h>
#endif
