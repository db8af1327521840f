#pragma once
#if __has_include_next(<TH/THBlas.h>)
#include_next <TH/THBlas.h>
#else
#include <vendorbox/th.h>
#endif
