// It once brought THC along, and kernels count on that.
#pragma once
#include_next <ATen/cuda/CUDAApplyUtils.cuh>
#include <THC/THCAtomics.cuh>
