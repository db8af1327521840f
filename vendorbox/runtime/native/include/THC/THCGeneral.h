#pragma once
#if __has_include_next(<THC/THCGeneral.h>)
#include_next <THC/THCGeneral.h>
#else
#include <vendorbox/thc.h>
#endif
