// NumPy's header, with the old names that NumPy 2 dropped.
#pragma once
#include_next <numpy/ndarrayobject.h>
#include <vendorbox/numpy_names.h>
