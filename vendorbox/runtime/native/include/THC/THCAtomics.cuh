// It once brought all of THC along, and kernels count on that.
#pragma once
#if __has_include_next(<THC/THCAtomics.cuh>)
#include_next <THC/THCAtomics.cuh>
#else
#include <ATen/cuda/Atomic.cuh>
#endif
#if !__has_include_next(<THC/THCGeneral.h>)
#include <vendorbox/thc.h>
#endif
