// THC, which torch 1.11 removed, over ATen and c10.
// The calls are macros that drop their state, since repos declare `extern THCState* state` and nobody defines it.
#pragma once
#include <vendorbox/rounding.h>
#include <vendorbox/th.h>

struct THCState {};

#ifdef VENDORBOX_WITH_CUDA
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/Exceptions.h>
#include <c10/cuda/CUDACachingAllocator.h>

namespace vendorbox {

inline THCState* thc_state() {
  static THCState state;
  return &state;
}

inline at::Device current_gpu() {
  return at::Device(at::kCUDA, c10::cuda::current_device());
}

inline void* allocate(size_t bytes) {
  static const bool is_started = at::empty({0}, current_gpu()).defined();  // which sets the allocator up
  (void)is_started;
  return c10::cuda::CUDACachingAllocator::raw_alloc(bytes);
}

inline cublasOperation_t operation(char transposed) {
  return transposed == 'n' || transposed == 'N' ? CUBLAS_OP_N : CUBLAS_OP_T;
}

inline void sgemm_batched(char ta, char tb, int m, int n, int k, float alpha, const float* a[], int lda,
                          const float* b[], int ldb, float beta, float* c[], int ldc, int batches) {
  TORCH_CUDABLAS_CHECK(cublasSgemmBatched(at::cuda::getCurrentCUDABlasHandle(), operation(ta), operation(tb), m, n, k,
                                          &alpha, a, lda, b, ldb, &beta, c, ldc, batches));
}

}  // namespace vendorbox

// These follow `at::globalContext().`, so they must begin with one of its methods.
#define lazyInitCUDA() userEnabledCuDNN() ? ::vendorbox::thc_state() : ::vendorbox::thc_state()
#define getTHCState() lazyInitCUDA()

#define THCudaCheck(status) C10_CUDA_CHECK(status)
#define THCudaCheckWarn(status) C10_CUDA_CHECK_WARN(status)
#define THCublasCheck(status) TORCH_CUDABLAS_CHECK(status)
#define THCudaMalloc(state, bytes) ::vendorbox::allocate(bytes)
#define THCudaFree(state, pointer) c10::cuda::CUDACachingAllocator::raw_delete(pointer)
#define THCState_getCurrentStream(state) at::cuda::getCurrentCUDAStream().stream()
#define THCState_getCurrentStreamOnDevice(state, device) at::cuda::getCurrentCUDAStream(device).stream()
#define THCState_getCurrentBlasHandle(state) at::cuda::getCurrentCUDABlasHandle()
#define THCState_getCurrentDeviceProperties(state) at::cuda::getCurrentDeviceProperties()

#define THCudaBlas_Sgemm(state, ...) ::vendorbox::gemm<float>(::vendorbox::current_gpu(), __VA_ARGS__)
#define THCudaBlas_Dgemm(state, ...) ::vendorbox::gemm<double>(::vendorbox::current_gpu(), __VA_ARGS__)
#define THCudaBlas_Sgemv(state, ...) ::vendorbox::gemv<float>(::vendorbox::current_gpu(), __VA_ARGS__)
#define THCudaBlas_Dgemv(state, ...) ::vendorbox::gemv<double>(::vendorbox::current_gpu(), __VA_ARGS__)
#define THCudaBlas_SgemmBatched(state, ...) ::vendorbox::sgemm_batched(__VA_ARGS__)
#endif
