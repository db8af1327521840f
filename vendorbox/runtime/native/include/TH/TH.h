#pragma once
#if __has_include_next(<TH/TH.h>)
#include_next <TH/TH.h>
#else
#include <vendorbox/th.h>
#endif
