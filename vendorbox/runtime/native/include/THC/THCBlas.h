#pragma once
#if __has_include_next(<THC/THCBlas.h>)
#include_next <THC/THCBlas.h>
#else
#include <vendorbox/thc.h>
#endif
