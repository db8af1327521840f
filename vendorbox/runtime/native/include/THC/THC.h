#pragma once
#if __has_include_next(<THC/THC.h>)
#include_next <THC/THC.h>
#else
#include <vendorbox/thc.h>
#endif
