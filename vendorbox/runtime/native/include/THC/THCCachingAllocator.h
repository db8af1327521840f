#pragma once
#if __has_include_next(<THC/THCCachingAllocator.h>)
#include_next <THC/THCCachingAllocator.h>
#else
#include <vendorbox/thc.h>
#endif
